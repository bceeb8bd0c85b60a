from __future__ import annotations

import click

import nbcli
from nbcli.cli import options
from nbcli.render.screen import plural, stderr


@click.command("merge", epilog=options.examples("nb merge part-*.json -m whole.json"))
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(readable=False), metavar="MODEL..."
)
@options.model
@options.force
@options.quiet
def command(paths: tuple[str, ...], model_path: str, force: bool, quiet: bool) -> None:
    """Add models' counts together, into the model that -m names.

    A document that several of them have is counted once for each.
    """
    from nbcli import store
    from nbcli.render.models import summary_lines

    # The result may replace one of the models, so lock it before they are read.
    with store.locked(model_path):
        model, shared = nbcli.merge([nbcli.load(path) for path in paths])
        if not force:
            store.check_replaceable(model_path, model.state)
        store.save(model_path, model.state)
    if not quiet:
        sharing = f"The models share {plural(shared, 'document')}"
        counted = ", and every copy is counted." if shared else "."
        stderr().show([[sharing + counted], *summary_lines(model.state, model_path)])
