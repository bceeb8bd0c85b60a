from __future__ import annotations

import os
import re

import click

import nbcli
from nbcli.cli import options
from nbcli.render.screen import stderr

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
def command(model_path: str, features: int | None, size: int | None, quiet: bool) -> None:
    """Make the model smaller by dropping its rarest features.

    It can still learn, but forgetting a document learned before is then approximate.
    """
    if features is None and size is None:
        raise click.UsageError("Say how far to prune, with --features or --size.")
    with nbcli.editing(model_path) as model:
        before = model.state.counts.feature_count
        model.prune(features, size)
    if not quiet:
        kept = f"Kept {model.state.counts.feature_count:,} of {before:,} features"
        stderr().show([[f"{kept}, in {os.path.getsize(model_path):,} bytes."]])
