"""Options that several commands share."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, TypedDict

import click

from nbcli.documents import UNSURE, Schema
from nbcli.errors import ModelError, NbError
from nbcli.methods import DENSITIES, METHODS, PRIORS, UNKNOWNS
from nbcli.parallel import cores

if TYPE_CHECKING:
    from nbcli.model import Model
    from nbcli.readers import ReadOptions
    from nbcli.readers.imap import Login
    from nbcli.render.saving import ResultsFile

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

DEFAULT_MODEL = "nb-model.json"
PATH = click.Path(readable=False)  # for completion; whatever opens it reports what is wrong
PATH.envvar_list_splitter = "\0"  # type: ignore[misc]  # $NB_MODEL is one path, even with a colon


def examples(*lines: str) -> str:
    """The end of a command's help. click leaves a paragraph that starts with \\b unwrapped."""
    return "\n".join(["\b", "Example:", *(f"  {line}" for line in lines)])


def group(name: str, make: Callable[..., object], *members: Decorator) -> Decorator:
    """Options that reach a command as one argument, `name`, which `make` builds from them."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def gathered(**given: Any) -> Any:
            own = {option.name: given.pop(option.name) for option in added}
            return command(**given, **{name: make(**own)})

        for member in reversed(members):
            member(gathered)
        added = vars(gathered)["__click_params__"][-len(members) :]
        return gathered

    return decorate


def complete_class(context: click.Context, _: click.Parameter, start: str) -> list[str]:
    import nbcli

    try:
        labels = nbcli.load(context.params.get("model_path") or DEFAULT_MODEL).labels
    except NbError:
        return []
    return [label for label in labels if label.startswith(start) and label.isprintable()]


def complete_verdict(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    return complete_class(context, parameter, start) + [UNSURE] * UNSURE.startswith(start)


def output_format(*formats: str) -> Decorator:
    return click.option(
        "-f",
        "--format",
        "format_name",
        type=click.Choice(formats),
        default=formats[0],
        help=f"How to print the results.  [default: {formats[0]}]",
    )


def page(purpose: str) -> Decorator:
    return click.option("--html", "page_path", type=PATH, metavar="FILE", help=purpose)


output = click.option(
    "-o",
    "--output",
    "output_path",
    type=PATH,
    metavar="FILE",
    help="Write the results to an .xlsx, .csv, .tsv or .jsonl file instead of printing them.",
)


def results_file(path: str | None, format_name: str, inputs: Sequence[str]) -> ResultsFile | None:
    if path is None:
        return None
    from nbcli.render.saving import ResultsFile

    if format_name != "text" and not path.lower().removesuffix("l").endswith(f".{format_name}"):
        raise click.UsageError("Leave -f out, since the suffix of -o chooses the format.")
    return ResultsFile(path, inputs)


def count(name: str, purpose: str, least: int = 1, **more: Any) -> Decorator:
    return click.option(name, type=click.IntRange(least), metavar="N", help=purpose, **more)


def top(what: str, default: int) -> Decorator:
    return count("--top", f"Show the N {what}.  [default: {default}]", 0, default=default)


def label(*names: str, **more: Any) -> Decorator:
    """An option that names one of the model's classes."""
    return click.option(*names, metavar="LABEL", shell_complete=complete_class, **more)


def sources(required: bool = False) -> Decorator:
    shown = "SOURCE..." if required else "[SOURCE]..."
    return click.argument("sources", nargs=-1, required=required, type=PATH, metavar=shown)


def _one_model(_context: click.Context, _parameter: click.Parameter, paths: Sequence[str]) -> str:
    if len(set(paths)) > 1:
        raise click.UsageError(f"-m is given as {paths[0]} and as {paths[-1]}; give one model.")
    return os.path.expanduser(paths[0] if paths and paths[0] else DEFAULT_MODEL)


def require_kept(chosen: ChosenSettings, model: Model, path: str) -> None:
    """Refuse a setting that differs from that of a model which is only added to."""
    from nbcli.methods.remarks import option_for

    for name, value in chosen.items():
        if (stored := getattr(model.data.settings, name) or False) != value:
            raise ModelError(
                f"{path}: its {name} is {stored or 'not set'}, which adding to it keeps; "
                f"leave out {option_for(name, value)}, or make a new model"
            )


model = click.option(
    "-m",
    "--model",
    "model_path",
    type=PATH,
    metavar="PATH",
    multiple=True,
    envvar="NB_MODEL",
    callback=_one_model,
    help=f"The model file.  [default: $NB_MODEL, else {DEFAULT_MODEL}]",
)
new_class = click.option(
    "--new-class", is_flag=True, help="Allow a label that the model does not have yet."
)
quiet = click.option("-q", "--quiet", is_flag=True, help="Print nothing but errors.")
force = click.option("--force", is_flag=True, help="Replace whatever is at the model's path.")
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 256),
    metavar="N",
    callback=lambda _context, _parameter, jobs: jobs or cores(),
    help="Processes to use on large input.  [default: one a core]",
)
threshold = click.option(
    "-t",
    "--threshold",
    multiple=True,
    metavar="[LABEL=]LEVEL",
    help="The probability that a verdict needs: 80%, 80 or 0.8, or spam=99% for one class. "
    "Repeatable.  [default: 80%]",
)
row = click.option(
    "--set",
    "row",
    multiple=True,
    metavar="COLUMN=VALUE",
    help="Ask about one table row instead of a source. Repeatable.",
)


def _column(name: str, purpose: str) -> Decorator:
    return click.option(name, multiple=True, metavar="COLUMN", help=f"{purpose} Repeatable.")


def _read_options(lines: bool, ignore: tuple[str, ...] = (), **columns: Any) -> ReadOptions:
    from nbcli.readers import ReadOptions

    login = _login(**{name: columns.pop(name) for name in ("password_command", "token_command")})
    return ReadOptions(lines=lines, columns=Schema(**columns), ignore=ignore, login=login)


def _chosen(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


class ChosenSettings(TypedDict, total=False):
    """The settings that the user named."""

    method: str
    alpha: float
    prior: str
    unknown: str
    density: str
    multi_label: bool
    encoder: str


def _login(**commands: str | None) -> Login:
    from nbcli.readers.imap import Login

    if all(commands.values()):
        raise click.UsageError("Give either --password-command or --token-command.")
    return Login(**commands)


_LOGIN = [
    click.option(
        f"--{name}-command",
        metavar="COMMAND",
        help=f"A command that prints an IMAP account's {secret}. It is remembered.",
    )
    for name, secret in (("password", "password"), ("token", "OAuth 2 token"))
]
login = group("login", _login, *_LOGIN)
_READING = [
    *_LOGIN,
    click.option("--lines", is_flag=True, help="Take each line as a document."),
    _column("--text", "A table column that holds text."),
]
_SCORING = [
    click.option(
        "--alpha",
        type=float,
        metavar="A",
        help="Additive smoothing, for the textbook methods and for categories.  [default: 1]",
    ),
    click.option(
        "--prior",
        type=click.Choice(PRIORS),
        help="Take the classes' sizes as the prior, or take them as equal.  [default: empirical]",
    ),
    click.option(
        "--unknown",
        type=click.Choice(UNKNOWNS),
        help="What the multinomial does with a word it has not seen.  [default: count]",
    ),
]
_LABELLING = [
    click.option(
        "--multi-label/--single-label",
        default=None,
        help="Whether a document can have several labels, as in 'bug, ui'.  "
        "[default: if the labels look so]",
    ),
    click.option(
        "--encoder",
        metavar="NAME",
        help="Add a pretrained sentence encoder, which helps most with few labels: english "
        "(23 MB, fetched once), a Hugging Face name or a folder.",
    ),
]
reading = group("reading", _read_options, *_READING)
labelled_reading = group(
    "reading",
    lambda **given: _read_options(**given)._replace(labelled=True),
    *_READING,
    click.option(
        "--label",
        multiple=True,
        metavar="COLUMN",
        callback=lambda _context, _parameter, names: names[0] if len(names) == 1 else names or None,
        help="The table column that holds the labels. Repeat it for columns of 0 and 1.",
    ),
    _column("--category", "A table column that holds categories."),
    _column("--number", "A table column that holds numbers."),
    click.option(
        "--ignore",
        multiple=True,
        metavar="NAME",
        help="A table column, or a folder of an account, to leave out. Repeatable.",
    ),
)
scoring = group("chosen", _chosen, *_SCORING)
settings = group(
    "chosen",
    _chosen,
    click.option("--method", type=click.Choice(list(METHODS)), help="[default: auto]"),
    *_SCORING,
    click.option(
        "--density",
        type=click.Choice(DENSITIES),
        help="The shape of number columns.  [default: auto, the best on held-out rows]",
    ),
    *_LABELLING,
)
labelling_settings = group("chosen", _chosen, *_LABELLING)
