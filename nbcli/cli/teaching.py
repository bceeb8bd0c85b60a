"""The commands that make or change a model."""

from __future__ import annotations

import os
import re

import click

import nbcli
from nbcli.cli import complain, options
from nbcli.cli.inputs import Report, is_typed, or_stdin
from nbcli.cli.options import Chosen, Inputs
from nbcli.errors import ModelError
from nbcli.methods import Settings
from nbcli.render import plural
from nbcli.render.screen import stderr


@click.command(
    "train",
    epilog=options.examples(
        "nb train corpus/", "nb train ~/Maildir", "nb train tickets.csv --label team"
    ),
)
@options.model
@click.option("--update", is_flag=True, help="Add what is new to the existing model.")
@options.new_class
@options.repeatable(
    "--unlabeled",
    type=options.PATH,
    metavar="SOURCE",
    help="Learn from these unlabelled documents too, if they help.",
)
@options.force
@options.settings
@options.labelled_inputs
def train_command(
    inputs: Inputs,
    update: bool,
    new_class: bool,
    unlabeled: tuple[str, ...],
    force: bool,
    chosen: Chosen,
    model_path: str,
) -> int:
    """Build a model from labelled documents.

    A SOURCE is a folder with a subfolder for each class, LABEL=PATH, a Maildir, an IMAP
    account, a table with a label column, or with --lines a file whose lines start like
    __label__spam.
    """
    from nbcli import store
    from nbcli.cli.accounts import TrainingSources, mail_model
    from nbcli.methods.data import ModelData
    from nbcli.parallel import keep_freed_memory
    from nbcli.readers import Reader, ReadOptions
    from nbcli.render.models import pile_line, summary_lines

    sources, reading, jobs, quiet = inputs
    if update and unlabeled:
        raise click.UsageError("--unlabeled makes a model afresh, so it cannot go with --update.")
    if update:
        return _update(inputs, new_class, chosen, mail_model(model_path, sources))
    keep_freed_memory()
    if not force:
        store.check_replaceable(model_path, None)  # before the wait, as far as can be told
    reader = TrainingSources(sources, reading, model_path, is_update=False)
    pile = Reader(unlabeled, ReadOptions(lines=reading.lines)) if unlabeled else None
    with Report(reader, quiet, strict=True) as report, reader.following(report):
        model = nbcli.Model(ModelData.empty(Settings(**chosen)))
        reader.look(model, jobs, report)
        if reader.is_day_one():
            model.update(reader, jobs=jobs, watch=report)
            model.data = model.data._replace(updated=False)
        else:
            model = nbcli.train(
                reader,
                **chosen,
                unlabeled=pile,
                jobs=jobs,
                watch=report,
                progress=report.bar.update,
            )
        if answers := list(filter(_holds_answers, sources)):
            from nbcli.labelling import with_fair_estimate

            model.data = with_fair_estimate(model.data, answers)
        reader.notes += model.idle_settings(chosen) + _dropped(model_path, model, chosen)
        reader.prepare(model)
        model.save(model_path, force)
        outcome = [*reader.summary(), *([pile_line(model.data)] if pile else [])]
        return report.conclude([*outcome, *summary_lines(model.data, model_path)])


def _holds_answers(source: str) -> bool:
    """Whether it is a file that nb label has written."""
    if not (source.lower().endswith((".csv", ".tsv")) and os.path.isfile(source)):
        return False
    with open(source, "rb") as file:
        return b"nb_test" in file.readline()


def _dropped(path: str, model: nbcli.Model, chosen: Chosen) -> list[str]:
    from nbcli.methods.remarks import dropped_options

    try:
        return dropped_options(nbcli.load(path).data, model.data, chosen)
    except ModelError:  # There is no model to replace.
        return []


def _update(inputs: Inputs, new_class: bool, chosen: Chosen, path: str) -> int:
    from nbcli.cli.accounts import TrainingSources
    from nbcli.render.models import changes_line

    sources, reading, jobs, quiet = inputs
    reader = TrainingSources(sources, reading, path, is_update=True)
    reader.drain_pipes()
    with (
        Report(reader, quiet) as report,
        reader.following(report),
        nbcli.editing(path, create=Settings(**chosen)) as model,
    ):
        options.require_kept(chosen, model.data.settings, path)
        reader.look(model, jobs, report)
        changes = model.update(reader, new_class=new_class, jobs=jobs, watch=report)
        reader.notes += model.idle_settings(chosen)
        reader.prepare(model)
    return report.conclude([*reader.summary(), changes_line(reader.counted(changes), model.data)])


@click.command(
    "learn", epilog=options.examples("nb learn spam missed.eml", "nb learn ham < message")
)
@click.argument("label", shell_complete=options.complete_class)
@options.model
@options.new_class
@options.inputs
def learn_command(label: str, inputs: Inputs, new_class: bool, model_path: str) -> int:
    """Teach the model documents of one class, or correct it.

    A document that it knows is skipped, and one that it knows under another label is moved.
    Without a SOURCE, standard input is one document or an mbox. If there is no model yet, this
    starts one.
    """
    from nbcli.readers import split_source

    if is_typed(inputs.sources) and os.path.isfile(label):
        raise click.UsageError(f"{label} is a file; put its class first: nb learn LABEL {label}.")
    for source in inputs.sources:
        own, path = split_source(source)
        if own and own.strip().casefold() != label.strip().casefold():
            raise click.UsageError(
                f"{source} names another class than {label}; "
                f"give just {path}, or use nb train --update for several classes."
            )
    return _tell(inputs, model_path, label, new_class)


@click.command("forget", epilog=options.examples("nb forget private.eml"))
@options.model
@options.inputs
def forget_command(inputs: Inputs, model_path: str) -> int:
    """Take documents out of the model, every copy of them.

    Without a SOURCE, standard input is one document or an mbox.
    """
    return _tell(inputs, model_path, None)


def _tell(inputs: Inputs, path: str, label: str | None, new_class: bool = False) -> int:
    """Learn the documents under `label`, or forget them if it is None."""
    from nbcli.cli.accounts import mail_model
    from nbcli.delivery.telling import KeepingReader, telling
    from nbcli.render.models import changes_line

    sources, reading, jobs, quiet = inputs
    path, command = mail_model(path, sources), click.get_current_context().info_name
    reader = KeepingReader(or_stdin(sources), reading._replace(needs_input=True))
    reader.drain_pipes()
    with (
        telling(path, label, f"nb {command}", complain) as reader.kept,
        nbcli.editing(path, create=None if label is None else Settings()) as model,
        Report(reader, quiet, strict=True) as report,
    ):
        if label is None:
            changes = model.forget(reader, jobs=jobs, watch=report)
            line = changes_line(changes, model.data, "unknown to the model")
        else:
            changes = model.learn(label, reader, new_class=new_class, jobs=jobs, watch=report)
            line = changes_line(changes, model.data)
    return report.conclude([line])


@click.command("rename", epilog=options.examples("nb rename chnage_pin change_pin"))
@click.argument("old", shell_complete=options.complete_class)
@click.argument("new", shell_complete=options.complete_class)
@options.model
@options.quiet
def rename_command(old: str, new: str, model_path: str, quiet: bool) -> None:
    """Rename a class, or join it to another.

    If the model has a class NEW already, the documents of OLD move to it, and cannot be told
    apart again.
    """
    with nbcli.editing(model_path) as model:
        before = len(model.labels)
        model.rename(old, new)
    if not quiet:
        done = "Joined" if len(model.labels) < before else "Renamed"
        classes = plural(len(model.labels), "class", "classes")
        stderr().show([[f"{done} {old} to {new}. The model has {classes}."]])


@click.command("merge", epilog=options.examples("nb merge part-*.json -m whole.json"))
@click.argument("paths", nargs=-1, required=True, type=options.PATH, metavar="MODEL...")
@options.model
@options.force
@options.quiet
def merge_command(paths: tuple[str, ...], model_path: str, force: bool, quiet: bool) -> None:
    """Combine models into one, which -m names.

    A document that several of them have is counted once for each.
    """
    from nbcli import store
    from nbcli.render.models import summary_lines

    # The result may replace one of the models, so lock it before they are read.
    with store.locked(model_path):
        model, shared = nbcli.merge([nbcli.load(path) for path in paths])
        if not force:
            store.check_replaceable(model_path, model.data)
        store.save(model_path, model.data)
    if not quiet:
        sharing = f"The models share {plural(shared, 'document')}"
        counted = ", and every copy is counted." if shared else "."
        stderr().show([[sharing + counted], *summary_lines(model.data, model_path)])


_UNITS = ("", "k", "m", "g")


def _amount(_context: click.Context, _parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmg]?)(i?)b?", text.strip().lower())):
        raise click.BadParameter(f"'{text}' is not an amount such as 50000, 200k or 5MB.")
    return int(float(parts[1]) * (1024 if parts[3] else 1000) ** _UNITS.index(parts[2]))


@click.command("prune", epilog=options.examples("nb prune --features 200k", "nb prune --size 5MB"))
@options.model
@click.option("--features", metavar="N", callback=_amount, help="Keep at most this many features.")
@click.option("--size", metavar="SIZE", callback=_amount, help="Fit the file into this many bytes.")
@options.quiet
def prune_command(model_path: str, features: int | None, size: int | None, quiet: bool) -> None:
    """Make the model smaller by dropping its rarest features.

    It can still learn, but forgetting a document learned before is then approximate.
    """
    if features is None and size is None:
        raise click.UsageError("Say how far to prune, with --features or --size.")
    with nbcli.editing(model_path) as model:
        before = model.data.counts.feature_count
        model.prune(features, size)
    if not quiet:
        kept = f"Kept {model.data.counts.feature_count:,} of {before:,} features"
        stderr().show([[f"{kept}, in {os.path.getsize(model_path):,} bytes."]])
