"""The command that asks for labels."""

from __future__ import annotations

import os
import signal
import sys
from typing import TYPE_CHECKING

import click

import nbcli
from nbcli.cli import options
from nbcli.cli.inputs import Report, reader_for
from nbcli.cli.options import ChosenSettings
from nbcli.errors import InputError
from nbcli.render import plural
from nbcli.render.screen import STRONG, Line, Styled, stderr, stdout

if TYPE_CHECKING:
    from nbcli.labelling import Labelling
    from nbcli.labelling.answers import AnswersFile
    from nbcli.methods.data import ModelData
    from nbcli.readers import ReadOptions


@click.command(
    "label",
    epilog=options.examples(
        "nb label tickets.csv --classes billing,shipping,technical",
        "nb label --lines --encoder english questions.txt",
    ),
)
@options.sources(required=True)
@click.option("--classes", metavar="A,B,...", help="The classes. You can add more as you go.")
@options.new_class
@options.model
@click.option(
    "-o",
    "--output",
    "path",
    type=options.PATH,
    metavar="FILE",
    default="labels.csv",
    help="The .csv or .tsv file that keeps the answers.  [default: labels.csv]",
)
@options.output_format("text", "json")
@options.labelling_settings
@options.labelled_reading
@options.jobs
@options.quiet
def label_command(
    sources: tuple[str, ...],
    classes: str | None,
    new_class: bool,
    path: str,
    format_name: str,
    chosen: ChosenSettings,
    model_path: str,
    reading: ReadOptions,
    jobs: int | None,
    quiet: bool,
) -> int:
    """Label documents one at a time, starting with those that teach most.

    Each answer is written at once, and the model is saved when you leave. Run it again to go on.
    With -f json it prints a line for each question, and reads a label from standard input.
    """
    from nbcli import store
    from nbcli.cli.keyboard import ask_in_terminal
    from nbcli.documents.labels import find_class
    from nbcli.labelling import Labelling, holds_other_work
    from nbcli.labelling.answers import SUFFIXES, AnswersFile
    from nbcli.labelling.pool import read_pool
    from nbcli.methods.data import ModelData
    from nbcli.render.saving import ResultsFile

    screen = stdout()
    if format_name == "text" and not screen.is_terminal:
        raise click.UsageError("It needs a terminal; a script can answer with -f json.")
    if format_name == "json" and "-" in sources:
        raise click.UsageError("With -f json the answers come on standard input; name a file.")
    if not path.lower().endswith(SUFFIXES):
        raise click.UsageError("The answers go in a .csv or .tsv file.")
    path = ResultsFile(path, [model_path, *sources]).path
    data = ModelData.empty(nbcli.Settings(**chosen))
    if not store.is_vacant(model_path):
        data = store.load(model_path)
    # Here --label names a column of the answers, not of the sources.
    columns = reading.columns._replace(label=None)
    reader = reader_for(sources, reading._replace(labelled=False, columns=columns))
    with Report(reader, quiet) as report:
        # A run can be repeated, and yet people with files of their own get different documents.
        pool = read_pool(reader, data, os.fsencode(os.path.basename(path)), jobs, report)
        report.conclude()
    named = (reading.columns.label, data.schema.label, "label")
    answers = AnswersFile(
        path, pool.schema._replace(label=next(n for n in named if isinstance(n, str)))
    )
    if not (pool.keys or answers.keys or data.counts.labels):
        raise InputError("found no documents to label")
    listed = [name for name in (classes or "").split(",") if name.strip()]
    if adds := holds_other_work(data, answers):
        options.require_kept(chosen, nbcli.Model(data), model_path)
        for name in [] if new_class else listed:
            find_class(
                name,
                data.labels,
                f"To add it to {model_path}, give --new-class; or name a new model with -m.",
            )
    else:
        data = ModelData.empty(data.settings._replace(**chosen))
    labelling = Labelling(pool, answers, data.with_encoder(), listed)

    for ending in signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, signal.default_int_handler)
    try:
        if format_name == "text":
            ask_in_terminal(labelling, screen)
        else:
            _ask_a_script(labelling, new_class or not (listed or adds))
    finally:
        saved = labelling.save(model_path)
        if not quiet:
            is_done = set(answers.keys).issuperset(pool.keys)
            stderr().show(
                [
                    *[["No document is left to label."]] * is_done,
                    *_summary(answers, saved, model_path),
                ]
            )
    return report.status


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
