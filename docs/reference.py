"""The command reference, as Markdown and as a man page, from the commands themselves."""

import inspect
import re
from collections.abc import Iterator
from typing import NamedTuple

import click

from nbcli import __version__
from nbcli.cli import nb

_NOTICE = "Generated from the commands by `make docs`. Do not edit."


class Section(NamedTuple):
    """Its prose may mark `code` with backticks."""

    title: str
    usage: str = ""
    paragraphs: tuple[str, ...] = ()
    heading: tuple[str, str] = ("option", "meaning")
    terms: tuple[tuple[str, str], ...] = ()
    examples: tuple[str, ...] = ()


_CLOSING = (
    Section(
        "Exit status",
        heading=("status", "meaning"),
        terms=(
            ("0", "Done, whatever the verdicts."),
            ("1", "With `--is`, no document had that verdict."),
            ("2", "An error. Standard error names the file, the cause and the way out."),
            ("75", "`nb filter` failed, and passed the mail through unchanged."),
            ("130", "Interrupted."),
        ),
    ),
    Section(
        "Environment",
        heading=("variable", "meaning"),
        terms=(
            ("NB_MODEL", "The model file, when there is no `-m`."),
            ("NO_COLOR", "Turns colour off."),
            ("NB_DEBUG", "Shows a traceback for an error."),
        ),
    ),
    Section(
        "Shell completion",
        paragraphs=(
            "Commands, options, paths and the model's class names are completed. "
            "Add your shell's line to its start-up file. bash must be 4.4 or later.",
        ),
        examples=(
            'eval "$(_NB_COMPLETE=bash_source nb)"   # ~/.bashrc',
            'eval "$(_NB_COMPLETE=zsh_source nb)"    # ~/.zshrc, after compinit',
            "_NB_COMPLETE=fish_source nb | source    # ~/.config/fish/config.fish",
        ),
    ),
)


def markdown() -> str:
    blocks = ["# Commands", f"<!-- {_NOTICE} -->"]
    for section in _sections():
        blocks.append(f"## {section.title}")
        if section.usage:
            blocks.append(f"```text\n{section.usage}\n```")
        blocks += section.paragraphs
        if section.terms:
            rows = [section.heading, *((f"`{term}`", text) for term, text in section.terms)]
            head, *body = ("| " + " | ".join(c.replace("|", r"\|") for c in r) + " |" for r in rows)
            blocks.append("\n".join([head, "|---|---|", *body]))
        if section.examples:
            blocks.append("\n".join(["```sh", *section.examples, "```"]))
    return "\n\n".join(blocks) + "\n"


def man_page() -> str:
    lines = [rf".\" {_NOTICE}", f'.TH NB 1 "" "nb {__version__}" "User Commands"', ".nh", ".ad l"]
    lines += [".SH NAME", r"nb \- a naive Bayes text classifier and mail filter"]
    for section in _sections():
        lines.append(f'.SH "{"SYNOPSIS" if section.title == "nb" else section.title.upper()}"')
        if section.usage:
            lines.append(_roff(f"`{section.usage}`"))
        for paragraph in section.paragraphs:
            lines += [".PP", _roff(paragraph)]
        for term, text in section.terms:
            lines += [".TP", _roff(f"`{term}`"), _roff(text)]
        if section.examples:
            lines += [".PP", ".RS 4", ".nf", *map(_roff, section.examples), ".fi", ".RE"]
    # A paragraph break straight after a heading is redundant, and checkers warn of it.
    return re.sub(r"(?m)^(\.SH .*\n)\.PP\n", r"\1", "\n".join(lines) + "\n")


def _sections() -> Iterator[Section]:
    root = click.Context(nb, info_name="nb", **nb.context_settings)
    commands = {name: nb.get_command(root, name) for name in nb.list_commands(root)}
    summaries = [(f"nb {name}", _marked(c.get_short_help_str(200))) for name, c in commands.items()]
    yield _described(root)._replace(heading=("command", "job"), terms=tuple(summaries))
    for name, command in commands.items():
        yield _described(click.Context(command, root, name))
    yield from _CLOSING


def _described(context: click.Context) -> Section:
    command = context.command
    paragraphs = inspect.cleandoc(command.help).split("\n\n")
    options = [p for p in command.params if isinstance(p, click.Option) and not p.hidden]
    return Section(
        context.command_path,
        " ".join([context.command_path, *command.collect_usage_pieces(context)]),
        tuple(map(_marked, paragraphs)),
        terms=tuple((_spelled(option, context), _marked(option.help or "")) for option in options),
        examples=tuple(line.strip() for line in command.epilog.splitlines() if line[:1] == " "),
    )


def _spelled(option: click.Option, context: click.Context) -> str:
    names = ", ".join(sorted([*option.opts, *option.secondary_opts], key=len))
    return names if option.is_flag else f"{names} {option.make_metavar(context)}"


def _marked(text: str) -> str:
    """Help text on one line, with its options and whatever Markdown would change as code."""
    text = re.sub(r"\[default: (.*)\]", r"Default: \1.", " ".join(text.split()))
    return re.sub(r"(?<![\w-])(--?[a-z0][\w-]*|__\w+|\$\w+)", r"`\1`", text)


def _roff(text: str) -> str:
    for character, escape in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("~", r"\(ti"):
        text = text.replace(character, escape)
    text = re.sub(r"`(.*?)`", r"\\fB\1\\fR", text)
    return r"\&" + text if text.startswith(".") else text
