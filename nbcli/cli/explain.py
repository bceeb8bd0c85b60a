from __future__ import annotations

from typing import Any

import click

import nbcli
from nbcli.cli import options
from nbcli.cli.inputs import Report, asked_about, model_for
from nbcli.documents import Parcel, Receipt
from nbcli.render.screen import STRONG, Styled, stdout


@click.command(
    "explain",
    epilog=options.examples(
        "nb explain message.txt", "nb explain --against billing --html why.html ticket.txt"
    ),
)
@options.sources()
@options.model
@options.threshold
@options.output_format("text", "json")
@click.option(
    "--against",
    metavar="LABEL",
    shell_complete=options.complete_class,
    help="The class to compare the best one with.  [default: the runner-up]",
)
@options.top("strongest pieces of evidence on each side", default=8)
@options.page("Also write a page that shows each document with its evidence highlighted.")
@options.row
@options.reading
@options.scoring
@options.jobs
@options.quiet
def command(sources: tuple[str, ...], format_name: str, quiet: bool, **given: Any) -> int:
    """Show the evidence behind each verdict.

    The weights add up exactly to the log odds of the best class against another.
    """
    from nbcli.parallel import in_order
    from nbcli.render.explanations import explanation_lines
    from nbcli.render.jsonl import explanation_object, json_lines

    model, screen = model_for(given["model_path"], given), stdout()
    source = asked_about(sources, given, model.state.schema)
    page = None
    if given["page_path"] is not None:
        from nbcli.render.html.explanations import ExplanationPage
        from nbcli.render.html.files import PageFile

        file = PageFile(given["page_path"], [given["model_path"], *(sources or ["-"])])
        page = ExplanationPage(file, given["top"])

    def explained(parcel: Parcel) -> tuple[Receipt, list[nbcli.Explanation]]:
        batch = parcel.open()
        each = (batch.take([position]) for position in range(len(batch)))
        found = [model.explain(one, given["against"], given["threshold"]) for one in each]
        return Receipt.of(parcel, batch), found

    with Report(source, quiet, with_bar=not screen.is_terminal) as report:
        for receipt, explanations in in_order(explained, source.parcels(), given["jobs"]):
            gap: list[list[str]] = [[]] if report.documents else []
            report(receipt)
            if page:
                page.add(explanations)
            for explanation in () if quiet else explanations:
                if format_name == "json":
                    screen.write(json_lines([explanation_object(explanation)]))
                    continue
                name = explanation.result.source
                title = [] if name == "-" or given["row"] else [[Styled(name, STRONG)]]
                screen.show([*gap, *title, *explanation_lines(screen, explanation, given["top"])])
                gap = [[]]
        return report.conclude([page.save()] if page else [])
