from __future__ import annotations

from typing import Any

import click

import nbcli
from nbcli.cli import options
from nbcli.cli.inputs import Report, model_for, reader_for, settings_in
from nbcli.render.screen import stdout
from nbcli.settings import Settings

_TRAINING_ONLY = ("method", "density", "category", "number")


@click.command(
    "eval",
    epilog=options.examples(
        "nb eval test/",
        "nb eval --folds 10 tickets.csv --html report.html",
        "nb eval --max-false-positives 0.1% ham=~/Maildir spam=~/Maildir/.Junk",
    ),
)
@options.sources(required=True)
@options.model
@options.threshold
@options.output_format("text", "json")
@click.option(
    "--folds",
    type=click.IntRange(2),
    metavar="N",
    help="Cross-validate: train N models, each tested on the part it has not seen. Needs no model.",
)
@click.option(
    "--max-false-positives",
    metavar="[LABEL=]RATE",
    help="Find the threshold at which at most this share of the other documents is taken for "
    "spam, or for LABEL.",
)
@options.top("worst mistakes", default=10)
@options.page("Also write a report with plots.")
@click.option(
    "--skip-learned",
    is_flag=True,
    help="Leave out the documents that the model has learned, instead of taking their counts out.",
)
@options.settings
@options.labelled_reading
@options.jobs
@options.quiet
def command(sources: tuple[str, ...], format_name: str, quiet: bool, **given: Any) -> int:
    """Measure a model on labelled documents.

    A SOURCE is as for nb train. A document that the model has learned is scored with its counts
    taken out. --method, --density, --category and --number go with --folds.
    """
    from nbcli.render.evaluations import evaluation_lines, evaluation_object
    from nbcli.render.html.evaluations import evaluation_page
    from nbcli.render.html.files import PageFile
    from nbcli.render.jsonl import json_lines

    folds, path = given["folds"], given["page_path"]
    if folds and given["skip_learned"]:
        raise click.UsageError("--skip-learned is for a model, and --folds uses none.")
    if not folds and (name := next(filter(given.get, _TRAINING_ONLY), None)):
        raise click.UsageError(
            f"--{name} goes with --folds; a model keeps what it was trained with."
        )
    file = None if path is None else PageFile(path, [given["model_path"], *sources])
    model = None if folds else model_for(given["model_path"], given)
    reader = reader_for(sources, given, model.schema if model else None, labelled=True)
    with Report(reader, quiet, strict=True) as report:
        asked = {name: given[name] for name in ("threshold", "max_false_positives", "top", "jobs")}
        asked |= {"watch": report, "progress": report.bar.update}
        if model:
            evaluation = model.evaluate(reader, skip_learned=given["skip_learned"], **asked)
        else:
            report.bar.skip_wait()
            evaluation = nbcli.cross_validate(
                reader, folds, Settings(**settings_in(given)), **asked
            )
    status = report.conclude([file.save(evaluation_page(evaluation, sources))] if file else [])
    if quiet:
        return status
    screen = stdout()
    if format_name == "json":
        screen.write(json_lines([evaluation_object(evaluation)]))
    else:
        screen.show(evaluation_lines(screen, evaluation))
    return status
