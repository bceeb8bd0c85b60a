"""Run the examples of a Markdown page, in order, in a scratch folder that has sample_data.

A `console` block holds commands after `$ `, each followed by its output and errors together. A
command goes on after a line that ends with a backslash, and an output line `...` stands for any
lines. A page's commands share one shell, and its `python` blocks one namespace. Other blocks are
not run.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

_BLOCK = re.compile(r"^```(console|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_ELLIPSIS = re.compile(r"^\.\.\.\n", re.MULTILINE)
_END_OF_OUTPUT = "\x1d\n"
_PATIENCE = 120  # seconds for a page


class Example(NamedTuple):
    command: str
    shown: str
    printed: str
    span: tuple[int, int]  # of `shown`, in the page

    @property
    def is_abridged(self) -> bool:
        return bool(_ELLIPSIS.search(self.shown))

    @property
    def holds(self) -> bool:
        pattern = r"(?:.*\n)*".join(map(re.escape, _ELLIPSIS.split(_tidy(self.shown))))
        return bool(re.fullmatch(pattern, self.printed))


def run_page(text: str, name: str) -> list[Example]:
    """The page's commands, with what they printed. A Python block that fails raises."""
    examples, namespace = [], {"__name__": "__main__"}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (
        TemporaryDirectory() as folder,
        chdir(folder),
        patch.dict(os.environ, PATH=path),
        _shell() as run,
    ):
        shutil.copytree(ROOT / "sample_data", "sample_data")
        for block in _BLOCK.finditer(text):
            if block[1] == "python":
                lines_above = "\n" * text.count("\n", 0, block.start(2))  # for tracebacks
                exec(compile(lines_above + block[2], name, "exec"), namespace)
            else:
                found = _COMMAND.finditer(text, *block.span(2))
                examples += [Example(m[1], m[2], run(m[1]), m.span(2)) for m in found]
    return examples


def refreshed(text: str, name: str) -> str:
    """The page with what its commands really print, except where that is abridged."""
    for example in reversed(run_page(text, name)):
        if not example.is_abridged:
            start, end = example.span
            text = text[:start] + example.printed + text[end:]
    return text


@contextmanager
def _shell() -> Iterator[Callable[[str], str]]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("NB_")}
    env["HOME"] = os.getcwd()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}

    def run(command: str) -> str:
        # The status is passed on, so that the next command can be `echo $?`.
        ending = f"_status=$?; printf '{_END_OF_OUTPUT}'; (exit $_status)"
        print(f"eval {shlex.quote(command)} </dev/null; {ending}", file=bash.stdin, flush=True)
        printed = ""
        while not printed.endswith(_END_OF_OUTPUT):
            if not (line := bash.stdout.readline()):
                raise RuntimeError(f"`{command}` hung or ended the shell, after:\n{printed}")
            printed += line
        return _tidy(printed.removesuffix(_END_OF_OUTPUT))

    def stop() -> None:
        with suppress(ProcessLookupError):
            os.killpg(bash.pid, signal.SIGKILL)

    with subprocess.Popen("bash", env=env, encoding="utf-8", process_group=0, **pipes) as bash:
        watchdog = threading.Timer(_PATIENCE, stop)
        watchdog.start()
        try:
            yield run
        finally:
            watchdog.cancel()
            stop()


def _tidy(output: str) -> str:
    """Without the white space that a page cannot show."""
    return "".join(line.rstrip() + "\n" for line in output.rstrip().splitlines())
