"""The README's picture: what `nb explain` really prints on a terminal, as SVG."""

import io
import os
import pty
import subprocess
import sys
from contextlib import suppress
from tempfile import TemporaryDirectory

from examples import ROOT
from rich.console import Console
from rich.text import Text

_QUESTION = "Order now and get free delivery before the meeting on Saturday"
_WIDTH = 78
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
    nb = [sys.executable, "-m", "nbcli"]
    reading_end, terminal = pty.openpty()
    with TemporaryDirectory() as folder:
        where = {"cwd": folder, "check": True, "env": {"TERM": "xterm-256color"}}
        subprocess.run([*nb, "train", "-q", ROOT / "sample_data/mail"], **where)
        subprocess.run([*nb, "explain"], input=_QUESTION.encode(), stdout=terminal, **where)
    os.close(terminal)
    printed = b""
    with suppress(OSError):  # how Linux ends a terminal's output
        while more := os.read(reading_end, 1 << 16):
            printed += more
    console = Console(file=io.StringIO(), record=True, width=_WIDTH)
    console.print(Text(f'$ echo "{_QUESTION}" |\n  nb explain'))
    console.print(Text.from_ansi(printed.decode().replace("\r", "").rstrip()))
    return console.export_svg(title="", code_format=_FRAME, unique_id="nb")
