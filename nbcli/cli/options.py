"""Options that several commands share."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import nbcli
from nbcli.documents import UNSURE, Schema
from nbcli.errors import ModelError, NbError
from nbcli.methods import DENSITIES, METHODS, PRIORS, UNKNOWNS
from nbcli.parallel import cores

if TYPE_CHECKING:
    from nbcli.readers import ReadOptions
    from nbcli.readers.imap import Login
    from nbcli.render.saving import ResultsFile

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
Chosen = dict[str, Any]  # the fields of `Settings` that the user named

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
    """For the shell's completion: the model's classes that start so."""
    try:
        labels = nbcli.load(context.params.get("model_path") or DEFAULT_MODEL).labels
    except NbError:
        return []
    return [label for label in labels if label.startswith(start) and label.isprintable()]


def complete_verdict(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    """Like `complete_class`, with `unsure` too."""
    return complete_class(context, parameter, start) + [UNSURE] * UNSURE.startswith(start)


def output_format(*formats: str) -> Decorator:
    """`-f`, with the first of the formats as its default."""
    purpose = f"How to print the results.  [default: {formats[0]}]"
    kind = click.Choice(formats)
    return click.option(
        "-f", "--format", "format_name", type=kind, default=formats[0], help=purpose
    )


def file(*names: str, **more: Any) -> Decorator:
    """An option that names a file to write."""
    return click.option(*names, type=PATH, metavar="FILE", **more)


def results_file(path: str | None, format_name: str, inputs: Sequence[str]) -> ResultsFile | None:
    """The file that `-o` names, if any."""
    if path is None:
        return None
    from nbcli.render.saving import ResultsFile

    if format_name != "text" and not path.lower().removesuffix("l").endswith(f".{format_name}"):
        raise click.UsageError("Leave -f out, since the suffix of -o chooses the format.")
    return ResultsFile(path, inputs)


def count(name: str, purpose: str, least: int = 1, **more: Any) -> Decorator:
    """An option that takes a whole number."""
    return click.option(name, type=click.IntRange(least), metavar="N", help=purpose, **more)


def top(what: str, default: int) -> Decorator:
    """`--top N`, of which 0 shows none."""
    return count("--top", f"Show the N {what}.  [default: {default}]", 0, default=default)


def label(*names: str, **more: Any) -> Decorator:
    """An option that names one of the model's classes."""
    return click.option(*names, metavar="LABEL", shell_complete=complete_class, **more)


def repeatable(*names: str, metavar: str, help: str, **more: Any) -> Decorator:
    """An option that may be given more than once."""
    return click.option(*names, multiple=True, metavar=metavar, help=f"{help} Repeatable.", **more)


def _one_model(_context: click.Context, _parameter: click.Parameter, paths: Sequence[str]) -> str:
    if len(set(paths)) > 1:
        raise click.UsageError(f"-m is given as {paths[0]} and as {paths[-1]}; give one model.")
    return os.path.expanduser(paths[0] if paths and paths[0] else DEFAULT_MODEL)


def require_kept(chosen: Chosen, settings: nbcli.Settings, path: str) -> None:
    """Refuse a setting that differs from that of a model which is only added to."""
    from nbcli.methods.remarks import option_for

    for name, value in chosen.items():
        if (stored := getattr(settings, name) or False) != value:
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
    help="How sure the model must be to give a verdict: 80%, 80 or 0.8, or spam=99% for one "
    "class. Repeatable.  [default: 80%]",
)
output = file(
    "-o", "--output", help="Write the results to an .xlsx, .csv, .tsv or .jsonl file instead."
)
row = repeatable(
    "--set", "row", metavar="COLUMN=VALUE", help="Ask about one table row instead of a source."
)


class Inputs(NamedTuple):
    """What a command is to read, and how."""

    sources: tuple[str, ...]
    reading: ReadOptions
    jobs: int
    quiet: bool


def _inputs(sources: tuple[str, ...], jobs: int, quiet: bool, lines: bool, **more: Any) -> Inputs:
    from nbcli.readers import ReadOptions

    login = _login(more.pop("password_command"), more.pop("token_command"))
    labelled, ignore = "label" in more, more.pop("ignore", ())
    reading = ReadOptions(labelled, lines, columns=Schema(**more), ignore=ignore, login=login)
    return Inputs(sources, reading, jobs, quiet)


def _login(password_command: str | None, token_command: str | None) -> Login:
    from nbcli.readers.imap import Login

    if password_command and token_command:
        raise click.UsageError("Give either --password-command or --token-command.")
    return Login(password_command=password_command, token_command=token_command)


def _chosen(**settings: Any) -> Chosen:
    return {name: value for name, value in settings.items() if value is not None}


_LOGIN = [
    click.option(
        f"--{name}-command",
        metavar="COMMAND",
        help=f"A command that prints an IMAP account's {secret}. nb remembers the command.",
    )
    for name, secret in (("password", "password"), ("token", "OAuth 2 token"))
]
_READING = [
    click.option("--lines", is_flag=True, help="Take each line as a document."),
    repeatable("--text", metavar="COLUMN", help="A table column that holds text."),
]
_COLUMNS = [
    repeatable("--category", metavar="COLUMN", help="A table column that holds categories."),
    repeatable("--number", metavar="COLUMN", help="A table column that holds numbers."),
    repeatable(
        "--ignore",
        metavar="COLUMN|FOLDER",
        help="A table column to leave out or, in nb train, a folder of a mail account.",
    ),
]
_RUNNING = [*_LOGIN, jobs, quiet]
_SOURCES = click.argument("sources", nargs=-1, required=True, type=PATH, metavar="SOURCE...")
_OR_STDIN = click.argument("sources", nargs=-1, type=PATH, metavar="[SOURCE]...")
_LABEL = click.option(
    "--label",
    multiple=True,
    metavar="COLUMN",
    callback=lambda _context, _parameter, names: names[0] if len(names) == 1 else names or None,
    help="The table column that holds the labels. Repeat it for columns of 0 and 1.",
)
_ANSWER = click.option(
    "--label", metavar="COLUMN", help="The column for the answers.  [default: label]"
)
login = group("login", _login, *_LOGIN)
inputs = group("inputs", _inputs, _OR_STDIN, *_READING, *_RUNNING)
labelled_inputs = group("inputs", _inputs, _SOURCES, _LABEL, *_READING, *_COLUMNS, *_RUNNING)
inputs_to_label = group("inputs", _inputs, _SOURCES, _ANSWER, *_READING, *_COLUMNS, *_RUNNING)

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
        help="Whether larger classes start out likelier, or all equal.  [default: empirical]",
    ),
    click.option(
        "--unknown",
        type=click.Choice(UNKNOWNS),
        help="What the method multinomial does with a word it has not seen.  [default: count]",
    ),
]
_LABELLING = [
    click.option(
        "--multi-label/--single-label",
        default=None,
        help="Whether a document can have several labels, as in 'bug, ui'.  "
        "[default: told from the labels]",
    ),
    click.option(
        "--encoder",
        metavar="NAME",
        help="Add a pretrained sentence encoder, which helps most with few labels: english "
        "(23 MB, fetched once), a Hugging Face name or a folder.",
    ),
]
scoring = group("chosen", _chosen, *_SCORING)
labelling_settings = group("chosen", _chosen, *_LABELLING)
settings = group(
    "chosen",
    _chosen,
    click.option(
        "--method", type=click.Choice(list(METHODS)), help="The kind of model.  [default: auto]"
    ),
    *_SCORING,
    click.option(
        "--density",
        type=click.Choice(DENSITIES),
        help="How to model number columns.  [default: auto, whichever predicts best]",
    ),
    *_LABELLING,
)
