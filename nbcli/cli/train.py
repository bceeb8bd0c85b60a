from __future__ import annotations

from typing import Any

import click

import nbcli
from nbcli.cli import options
from nbcli.cli.inputs import Report, reader_for, settings_in
from nbcli.errors import ModelError
from nbcli.settings import Settings


@click.command(
    "train",
    epilog=options.examples(
        "nb train corpus/",
        "nb train ham=~/Maildir spam=~/Maildir/.Junk",
        "nb train tickets.csv --label team",
    ),
)
@options.sources(required=True)
@options.model
@click.option("--update", is_flag=True, help="Add what is new to the existing model.")
@click.option(
    "--unlabeled",
    multiple=True,
    type=click.Path(readable=False),
    metavar="SOURCE",
    help="Learn from these unlabelled documents too, if they help. Repeatable.",
)
@options.force
@options.settings
@options.labelled_reading
@options.jobs
@options.quiet
def command(sources: tuple[str, ...], update: bool, **given: Any) -> int:
    """Build a model from labelled documents.

    A SOURCE is a folder with a subfolder for each class, LABEL=PATH, a table with a label column,
    or with --lines a file whose lines start like __label__spam.
    """
    if update and given["unlabeled"]:
        raise click.UsageError("--unlabeled makes a model afresh, so it cannot go with --update.")
    return _update(sources, given) if update else _train(sources, given)


def _train(sources: tuple[str, ...], given: dict[str, Any]) -> int:
    from nbcli import store
    from nbcli.render.models import pile_line, summary_lines

    path = given["model_path"]
    if not given["force"]:
        store.check_replaceable(path, None)  # before the wait, as far as can be told
    reader = reader_for(sources, given, None, labelled=True)
    pile = None
    if given["unlabeled"]:
        pile = reader_for(given["unlabeled"], {"lines": given["lines"]}, None)
    with Report(reader, given["quiet"], strict=True) as report:
        model = nbcli.train(
            reader,
            **settings_in(given),
            unlabeled=pile,
            jobs=given["jobs"],
            watch=report,
            progress=report.bar.update,
        )
        model.save(path, given["force"])
        outcome = [pile_line(model.state)] if pile else []
        return report.conclude([*outcome, *summary_lines(model.state, path)])


def _update(sources: tuple[str, ...], given: dict[str, Any]) -> int:
    from nbcli.delivery.following import follow_folders
    from nbcli.render.models import changes_line

    path, chosen = given["model_path"], settings_in(given)
    reader = reader_for(sources, given, None, labelled=True)
    reader.drain_pipes()
    with nbcli.editing(path, create=Settings(**chosen)) as model:
        for name, value in chosen.items():
            if (stored := getattr(model.state.settings, name)) != value:
                raise ModelError(
                    f"{path}: its {name} is {stored or 'the default'}, which --update keeps; "
                    f"leave out --{name}, or run nb train without --update"
                )
        with Report(reader, given["quiet"]) as report:
            changes = follow_folders(model, path, reader, sources, given["jobs"], report)
    return report.conclude([changes_line(changes, model.state)])
