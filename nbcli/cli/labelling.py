"""The command that asks for labels."""

from __future__ import annotations

import os
import signal
import sys
from itertools import product
from os.path import getmtime
from pathlib import Path
from typing import TYPE_CHECKING

import click

import nbcli
from nbcli.cli import options
from nbcli.cli.inputs import Report
from nbcli.cli.options import Chosen, Inputs
from nbcli.errors import InputError
from nbcli.render import plural
from nbcli.render.screen import STRONG, Line, Styled, stderr, stdout

if TYPE_CHECKING:
    from nbcli.labelling import Labelling
    from nbcli.labelling.answers import AnswersFile
    from nbcli.methods.data import ModelData

_ANSWERS = "labels.csv"


@click.command(
    "label",
    epilog=options.examples(
        "nb label tickets.csv --classes billing,shipping,technical",
        "nb label --lines --encoder english questions.txt",
    ),
)
@click.option("--classes", metavar="A,B,...", help="The classes. You can add more as you go.")
@options.new_class
@options.model
@options.file("-o", "--output", default=_ANSWERS, help=f"For the answers.  [default: {_ANSWERS}]")
@options.output_format("text", "json")
@options.labelling_settings
@options.inputs_to_label
def label_command(
    inputs: Inputs,
    classes: str | None,
    new_class: bool,
    output: str,
    format_name: str,
    chosen: Chosen,
    model_path: str,
) -> int:
    """Ask you to label the documents that teach most.

    Each answer is written at once, and the model is saved when you leave. Run it again to go on.
    With -f json it prints a line for each question, and reads a label from standard input.
    """
    from nbcli import store
    from nbcli.cli.keyboard import ask_in_terminal
    from nbcli.labelling import Labelling, holds_other_work
    from nbcli.labelling.answers import AnswersFile
    from nbcli.labelling.pool import read_pool
    from nbcli.methods.data import ModelData
    from nbcli.readers import Reader

    sources, reading, jobs, quiet = inputs
    if format_name == "text" and not stdout().is_terminal:
        raise click.UsageError("It needs a terminal; a script can answer with -f json.")
    if format_name == "json" and "-" in sources:
        raise click.UsageError("With -f json the answers come on standard input; name a file.")
    path = _answers_path(output, model_path, sources)
    is_new = store.is_vacant(model_path)
    data = ModelData.empty(nbcli.Settings(**chosen)) if is_new else store.load(model_path)
    columns = reading.columns._replace(label=None)  # Here --label is a column of the answers.
    reader = Reader(sources, reading._replace(labelled=False, columns=columns))
    with Report(reader, quiet) as report:
        # A run can be repeated, and yet people with files of their own get different documents.
        pool = read_pool(reader, data, os.fsencode(os.path.basename(path)), jobs, report)
        report.conclude()
    column = next(n for n in (reading.columns.label, data.schema.label, "label") if type(n) is str)
    answers = AnswersFile(path, pool.schema._replace(label=column))
    if not (pool.keys or answers.keys or data.counts.labels):
        raise InputError("found no documents to label")

    listed = [name for name in (classes or "").split(",") if name.strip()]
    adds = holds_other_work(data, answers)
    # A model that is newer than the answers may have had a class renamed.
    is_newer = bool(answers.keys) and not is_new and getmtime(model_path) > getmtime(path)
    if not new_class and (adds or is_newer):
        way_out = f"Change it in {path} too, give --new-class, or name a new model with -m."
        nbcli.Model(data).require_classes(
            [answer.label or "" for answer in answers.labelled()], way_out
        )
    if adds:
        options.require_kept(chosen, data.settings, model_path)
        way_out = f"To add it to {model_path}, give --new-class; or name a new model with -m."
        nbcli.Model(data).require_classes([] if new_class else listed, way_out)
    else:
        data = ModelData.empty(data.settings._replace(**chosen))
    labelling = Labelling(pool, answers, data.with_encoder(), listed)

    for ending in signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, _leave)
    try:
        if format_name == "text":
            ask_in_terminal(labelling, stdout())
        else:
            _ask_a_script(labelling, new_class or not (listed or adds))
    finally:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # It may follow the terminal's end.
        summary = _summary(answers, labelling.save(model_path), model_path)
        is_done = set(answers.keys).issuperset(pool.keys)
        if not quiet:
            stderr().show([["No document is left to label."], *summary] if is_done else summary)
    return report.status


def _answers_path(path: str, model_path: str, sources: tuple[str, ...]) -> str:
    from nbcli.render.saving import writable

    if not path.lower().endswith((".csv", ".tsv")):
        raise click.UsageError("The answers go in a .csv or .tsv file.")
    path = writable(path, [model_path, *sources], "give -o another file")
    for folder, own in product(filter(os.path.isdir, sources), (path, model_path)):
        if Path(own).resolve().is_relative_to(Path(folder).resolve()):
            raise InputError(f"{own} would be among the documents; run nb outside {folder}")
    return path


def _leave(ending: int, _frame: object) -> None:
    signal.signal(ending, signal.SIG_IGN)  # A closed window sends SIGHUP twice.
    raise KeyboardInterrupt


def _ask_a_script(labelling: Labelling, new_class: bool) -> None:
    from nbcli.render.jsonl import json_lines
    from nbcli.render.questions import question_object

    while question := labelling.question():
        stdout().write(json_lines([question_object(question)]))
        if not (line := sys.stdin and sys.stdin.buffer.readline()):
            return
        labelling.answer(question, line.decode(errors="replace"), new_class)


def _summary(answers: AnswersFile, saved: ModelData | None, model_path: str) -> list[Line]:
    from nbcli.render.questions import accuracy_text

    kept: Line = [Styled(answers.path, STRONG), f" has {plural(len(answers.labelled()), 'label')}."]
    if saved is None:
        return [[*kept, " A model needs two classes, so there is none yet."]]
    held = f": {plural(saved.counts.size, 'document')}, {accuracy_text(saved.estimate)}."
    return [kept, ["Saved ", Styled(model_path, STRONG), held]]
