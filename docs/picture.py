"""The README's pictures: what `nb explain` and `nb label` really show on a terminal, as SVG."""

import csv
import io
import json
import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress
from tempfile import TemporaryDirectory

from examples import ROOT
from rich.console import Console
from rich.text import Text

_QUESTION = "Order now and get free delivery before the meeting on Saturday"
_WIDTH = 78
_ANSWERS = 60
_NB = [sys.executable, "-m", "nbcli"]
_ENV = {"TERM": "xterm-256color"}
# rich's own frame would fetch a font.
_FRAME = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
text {{ font-family: "DejaVu Sans Mono", Menlo, Consolas, monospace; font-size: {char_height}px }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}{matrix}</g>
</svg>
"""


def explain_picture() -> str:
    reading_end, terminal = pty.openpty()
    with TemporaryDirectory() as folder:
        where = {"cwd": folder, "check": True, "env": _ENV}
        subprocess.run([*_NB, "train", "-q", ROOT / "sample_data/mail"], **where)
        subprocess.run([*_NB, "explain"], input=_QUESTION.encode(), stdout=terminal, **where)
    os.close(terminal)
    printed = b""
    with suppress(OSError):  # how Linux ends a terminal's output
        while more := os.read(reading_end, 1 << 16):
            printed += more
    return _svg(f'$ echo "{_QUESTION}" |\n  nb explain\n{printed.decode()}')


def label_picture() -> str:
    """The screen after a script has answered for some of the sample tickets."""
    tickets = ROOT / "sample_data/tickets.csv"
    with open(tickets, encoding="utf-8", newline="") as file:
        teams = {row["text"]: row["team"] for row in csv.DictReader(file)}
    classes = ",".join(sorted(set(teams.values())))
    command = [*_NB, "label", "-q", "tickets.csv", "--classes", classes]
    ours, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, _WIDTH))
    with TemporaryDirectory() as folder:
        os.symlink(tickets, os.path.join(folder, tickets.name))
        where = {"cwd": folder, "env": _ENV}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([*command, "-f", "json"], **pipes, **where) as nb:
            for _ in range(_ANSWERS):
                print(teams[json.loads(nb.stdout.readline())["text"]], file=nb.stdin, flush=True)
            nb.communicate()
        with subprocess.Popen(command, preexec_fn=lambda: os.login_tty(terminal), **where):
            os.close(terminal)
            drawn = b""
            while not drawn.endswith(b"\x1b[J"):
                drawn += os.read(ours, 1 << 16)
            os.write(ours, b"q")
    return _svg(re.sub(r"\x1b\[[?\d]*[HJKhl]", "", drawn.decode()))


def _svg(printed: str) -> str:
    console = Console(file=io.StringIO(), record=True, width=_WIDTH)
    console.print(Text.from_ansi(printed.replace("\r", "").rstrip()))
    return console.export_svg(title="", code_format=_FRAME, unique_id="nb")
