"""The commands that measure a model and check labels."""

from __future__ import annotations

from functools import partial

import click

import nbcli
from nbcli.cli import options
from nbcli.cli.inputs import Report
from nbcli.cli.options import Chosen, Inputs
from nbcli.methods import Settings, method_named
from nbcli.render.screen import stderr, stdout

_TRAINING_ONLY = ("method", "density", "multi_label", "encoder", "category", "number")
_FINDINGS = 15


@click.command(
    "eval",
    epilog=options.examples(
        "nb eval test/",
        "nb eval --folds 10 tickets.csv --html report.html",
        "nb eval --max-false-positives 0.1% ham=~/Maildir spam=~/Maildir/.Junk",
    ),
)
@options.model
@options.threshold
@options.output_format("text", "json")
@options.count("--folds", "Cross-validate in N parts, instead of testing a saved model.", least=2)
@click.option(
    "--max-false-positives",
    metavar="[LABEL=]RATE",
    help="Find the threshold at which at most this share of the other documents is taken for "
    "spam, or for LABEL.",
)
@click.option(
    "--precision",
    metavar="SHARE",
    help="Find the lowest threshold at which this share of the verdicts is right, such as 95%, "
    "overall and for each class.",
)
@options.top("worst mistakes", default=10)
@options.file("--html", help="Also write a report with plots, as a web page.")
@click.option(
    "--skip-learned", is_flag=True, help="Leave out documents that the model has learned."
)
@options.settings
@options.labelled_inputs
def eval_command(
    inputs: Inputs,
    threshold: tuple[str, ...],
    format_name: str,
    folds: int | None,
    max_false_positives: str | None,
    precision: str | None,
    top: int,
    html: str | None,
    skip_learned: bool,
    chosen: Chosen,
    model_path: str,
) -> int:
    """Measure a model on labelled documents.

    A SOURCE is as for nb train. A document that the model has learned is scored as if it had
    not. --method, --density, --encoder, --category and --number go only with --folds.
    """
    from nbcli.methods.remarks import idle_settings, option_for
    from nbcli.readers.tables import RecallingReader
    from nbcli.render.evaluations import evaluation_sections
    from nbcli.render.html.evaluation_page import evaluation_page
    from nbcli.render.jsonl import json_lines
    from nbcli.render.saving import PageFile

    sources, reading, jobs, quiet = inputs
    if folds and skip_learned:
        raise click.UsageError("--skip-learned is for a model, and --folds uses none.")
    named: dict[str, object] = {**chosen, **reading.columns._asdict()}
    if not folds and (given := [n for n in _TRAINING_ONLY if named.get(n, ()) != ()]):
        option = option_for(given[0], named[given[0]]).partition(" ")[0]
        raise click.UsageError(f"{option} goes with --folds; a model keeps how it was trained.")
    file = None if html is None else PageFile(html, [model_path, *sources])
    model = None if folds else nbcli.load(model_path).with_settings(**chosen)
    reader = RecallingReader(sources, reading)
    with Report(reader, quiet, strict=True) as report:
        if model:
            measure = partial(model.evaluate, reader, skip_learned=skip_learned)
        else:
            report.bar.skip_wait()
            measure = partial(nbcli.cross_validate, reader, folds or 0, Settings(**chosen))
        evaluation = measure(
            threshold=threshold,
            max_false_positives=max_false_positives,
            precision=precision,
            top=top,
            jobs=jobs,
            watch=report,
            progress=report.bar.update,
        )
    if model:
        reader.notes += model.idle_settings(chosen)
    else:
        method = chosen.get("method", "auto")
        schema, blends = reader.schema or nbcli.Schema(), method_named(method).blends
        reader.notes += idle_settings(chosen, method, schema, blends)
    shown = evaluation._replace(
        mistakes=[m._replace(source=reader.place(m.source)) for m in evaluation.mistakes]
    )
    status = report.conclude([file.save(evaluation_page(shown, sources))] if file else [])
    screen = stdout()
    if not quiet and format_name == "json":
        screen.write(json_lines([evaluation]))
    elif not quiet:
        screen.show(screen.laid_out(evaluation_sections(shown, screen.width)))
    return status


@click.command(
    "audit",
    epilog=options.examples(
        "nb audit corpus/",
        "nb audit tickets.xlsx -o to-check.xlsx",
        "nb audit -f json tickets.csv | jq -r 'select(.kind == \"label\").source'",
    ),
)
@options.output_format("text", "json")
@options.output
@options.count(
    "--top", f"Show N findings of each kind.  [default: {_FINDINGS}; all in JSON or a file]"
)
@options.labelled_inputs
def audit_command(inputs: Inputs, format_name: str, output: str | None, top: int | None) -> int:
    """Find wrong labels, duplicates, and whatever gives a label away.

    A SOURCE is as for nb train. Each label is judged by a model of the other documents, made for
    the purpose: no model is read or written.
    """
    from nbcli.readers.tables import RecallingReader
    from nbcli.render.audits import audit_objects, audit_sections, audit_sheet
    from nbcli.render.jsonl import json_lines

    sources, reading, jobs, quiet = inputs
    file = options.results_file(output, format_name, sources)
    format_name = file.format if file else format_name
    reader = RecallingReader(sources, reading, keeps_rows=format_name != "text")
    with Report(reader, quiet, strict=True) as report:
        audit = nbcli.audit(reader, jobs=jobs, watch=report, progress=report.bar.update)
    found = audit, top, reader
    if file:
        piece = json_lines(audit_objects(*found)) if format_name == "json" else audit_sheet(*found)
        saved = file.save([piece])
        return report.conclude([*stderr().laid_out(audit_sections(audit, 0, reader)), saved])
    status, screen = report.conclude(), stdout()
    if not quiet and format_name == "json":
        screen.write(json_lines(audit_objects(*found)))
    elif not quiet:
        screen.show(screen.laid_out(audit_sections(audit, top or _FINDINGS, reader)))
    return status
