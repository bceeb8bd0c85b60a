"""The commands that ask a model about documents, or about itself."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

import click

import nbcli
from nbcli.cli import options
from nbcli.cli.inputs import Report, asked_about
from nbcli.cli.options import Chosen, Inputs
from nbcli.documents import Batch, Sheet
from nbcli.errors import InputError
from nbcli.render.screen import STRONG, Styled, stdout

_NONE_FOUND = 1


@click.command(
    "classify",
    epilog=options.examples(
        "nb classify message.txt",
        "nb classify tickets.xlsx -o routed.xlsx",
        "nb classify --is spam -f source -0 inbox/ | xargs -0r mv -n -t junk/",
        "tail -f app.log | nb classify --lines --is alert",
    ),
)
@options.model
@options.threshold
@options.output_format("text", "label", "source", "tsv", "csv", "json")
@options.output
@options.repeatable(
    "--is",
    "wanted",
    metavar="LABEL",
    shell_complete=options.complete_verdict,
    help="Keep only the documents with this verdict, which may be unsure. Exit with 1 if none.",
)
@options.count("--top", "Show the N likeliest classes.")
@options.count("--least-sure", "Keep only the N documents that the model is least sure of.")
@click.option("-0", "--null", is_flag=True, help="With -f source, end each with NUL.")
@options.row
@options.scoring
@options.inputs
def classify_command(
    inputs: Inputs,
    threshold: tuple[str, ...],
    format_name: str,
    output: str | None,
    wanted: tuple[str, ...],
    top: int | None,
    least_sure: int | None,
    null: bool,
    row: tuple[str, ...],
    chosen: Chosen,
    model_path: str,
) -> int:
    """Give each document a verdict, with its probability.

    A SOURCE is a file, a folder, a mailbox or a table. Without one, read standard input.
    """
    from nbcli.cli.listing import Listing
    from nbcli.render.verdicts import Printer

    sources, reading, jobs, quiet = inputs
    if null and (format_name != "source" or top):
        raise click.UsageError("-0 goes with -f source, and without --top.")
    file = options.results_file(output, format_name, [model_path, *(sources or ["-"])])
    model, screen = nbcli.load(model_path).with_settings(**chosen), stdout()
    if file:
        format_name = file.format
    elif reading.lines and wanted and format_name == "text" and not top:
        format_name = "lines"
    with_text = bool(least_sure or (reading.lines and wanted and format_name == "text"))
    printer = Printer(screen, format_name, top, "\0" if null else "\n", with_text)
    listing = Listing(model, threshold, wanted, least_sure, None if quiet and not file else printer)
    source = asked_about(inputs, row, model.data.schema)
    source.notes += model.idle_settings(chosen)

    def pieces() -> Iterator[bytes | Sheet]:
        yield from listing.pieces(source, jobs, report)
        if file and report.status:
            raise InputError(f"{file.path} was not written, since it would lack some documents")

    with Report(source, quiet, with_bar=bool(file) or not screen.is_terminal) as report:
        summary = [file.save(pieces())] if file else []
        for piece in () if file else pieces():
            if piece and isinstance(piece, bytes):
                screen.write(piece)
        return report.conclude(summary) or (_NONE_FOUND if wanted and not listing.kept else 0)


@click.command(
    "explain",
    epilog=options.examples(
        "nb explain message.txt", "nb explain --against billing --html why.html ticket.txt"
    ),
)
@options.model
@options.threshold
@options.output_format("text", "json")
@options.label("--for", "label", help="The class to explain.  [default: the best, or each label]")
@options.label("--against", help="The class to compare it with.  [default: the runner-up]")
@click.option("--steps", is_flag=True, help="Show a textbook method's arithmetic, step by step.")
@options.top("strongest pieces of evidence on each side", default=8)
@options.file("--html", help="Also write a web page with the evidence highlighted in the text.")
@options.row
@options.scoring
@options.inputs
def explain_command(
    inputs: Inputs,
    threshold: tuple[str, ...],
    format_name: str,
    label: str | None,
    against: str | None,
    steps: bool,
    top: int,
    html: str | None,
    row: tuple[str, ...],
    chosen: Chosen,
    model_path: str,
) -> int:
    """Show the evidence behind each verdict.

    Each word or column gets a weight for or against the best class. The weights add up exactly
    to the log odds of that class against the runner-up.
    """
    from nbcli.decision import thresholds
    from nbcli.explanation import explanations
    from nbcli.parallel import map_batches
    from nbcli.render.explanations import explanation_lines
    from nbcli.render.jsonl import explanation_object, json_lines, originals

    sources, _, jobs, quiet = inputs
    model, screen = nbcli.load(model_path).with_settings(**chosen), stdout()
    source = asked_about(inputs, row, model.data.schema)
    source.notes += model.idle_settings(chosen)
    page = None
    if html is not None:
        from nbcli.render.html.explanation_page import ExplanationPage
        from nbcli.render.saving import PageFile

        file = PageFile(html, [model_path, *(sources or ["-"])])
        page = ExplanationPage(file, top, model.labels)

    scorer, levels = model.scorer, thresholds(threshold, model.labels)

    def explained(batch: Batch) -> list[tuple[bytes, list[nbcli.Explanation]]]:
        """What to print for each document, and what the page needs of it."""
        batch.note_unseen(model.has_seen)
        found = []
        more = list(originals(batch)) if format_name == "json" else []
        for at, place in enumerate(batch.places()):
            each = list(explanations(scorer, batch.take([at]), levels, against, label, steps))
            if more:
                printed = json_lines(explanation_object(one) | more[at] for one in each)
            else:
                title = [] if place == "-" or row else [[Styled(place, STRONG)]]
                printed = screen.render([*title, *explanation_lines(screen, each, top)])
            placed = [one._replace(result=one.result._replace(source=place)) for one in each]
            found.append((printed, placed if page else []))
        return found

    with Report(source, quiet, with_bar=not screen.is_terminal) as report:
        gap, batches = b"", map_batches(explained, source.parcels(), jobs, report)
        for printed, each in chain.from_iterable(batches):
            if page:
                page.add(each)
            if not quiet:
                screen.write(gap + printed)
            gap = b"\n" * (format_name == "text")
        return report.conclude([page.save()] if page else [])


@click.command("info", epilog=options.examples("nb info --top 20"))
@options.model
@options.output_format("text", "json")
@options.top("most telling words of each class", default=8)
@options.quiet
def info_command(model_path: str, format_name: str, top: int, quiet: bool) -> None:
    """Show what the model holds.

    It reads the whole file, so with -q it is a check for damage.
    """
    from nbcli.delivery.account import followed
    from nbcli.delivery.sorting import status_of
    from nbcli.render.jsonl import json_lines
    from nbcli.render.mailboxes import status_lines
    from nbcli.render.models import overview_lines, overview_object

    model = nbcli.load(model_path)
    overview = model.info(top)
    if quiet:
        return
    accounts = [status_of(address, model) for address in followed(model_path)]
    if format_name == "json":
        stdout().write(json_lines([overview_object(overview) | {"accounts": accounts}]))
    else:
        reports = (line for status in accounts for line in status_lines(status))
        stdout().show([*overview_lines(model.data, overview), *reports])
