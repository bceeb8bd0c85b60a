"""Colour, odd locales and names, and text that would like to be obeyed."""

import csv
import io
import json
import os
import pty
import re
import termios
from contextlib import suppress
from subprocess import PIPE

import pytest
from conftest import SAMPLES
from support import SPAM, with_model

HOSTILE = "[bold]<script>\x1b]0;title\x07\x1b[2J\x9b2J\u202e"
STYLE = r"\x1b\[[\d;]*m"


def on_terminal(nb, *arguments, columns=0, **env):
    nb.env = {name: value for name, value in nb.env.items() if "COLOR" not in name}
    nb.env |= {"TERM": "xterm-256color", **env}
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    shown = b""
    with nb.start(*arguments, stdout=theirs, stderr=theirs), open(ours, "rb", 0) as screen:
        os.close(theirs)
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while more := screen.read(4096):
                shown += more
    # A slow machine shows a progress bar, between hiding the cursor and erasing the line.
    return re.sub(r"(?s)\x1b\[\?25l.*?\x1b\[\?25h.*?\x1b\[2K", "", shown.decode())


@pytest.mark.parametrize("command", ["classify", "explain"])
def test_a_terminal_gets_the_same_facts_with_colour_and_bars(nb, command):
    with_model(nb)
    arguments = command, SAMPLES / "inbox/message.txt"
    shown, piped = on_terminal(nb, *arguments), nb(*arguments).out
    assert "█" in shown and "32m" in shown and "\x1b" not in piped
    assert re.sub(f"{STYLE}|[│▀-▐]", "", shown).split() == piped.split()
    assert not re.search(r"[\[;]3\dm", on_terminal(nb, *arguments, NO_COLOR="1"))


@pytest.mark.parametrize("command", ["classify", "explain"])
@pytest.mark.parametrize("columns", [30, 45, 60])
def test_bars_fit_a_narrow_terminal(nb, command, columns):
    with_model(nb)
    shown = on_terminal(nb, command, SAMPLES / "inbox/message.txt", columns=columns)
    bars = [line for line in re.sub(STYLE, "", shown).splitlines() if re.search("[│▀-▐]", line)]
    assert all(len(line) <= columns for line in bars) and (bars or columns < 60)


def test_verdicts_line_up_and_zero_has_no_sign(nb):
    nb("train", nb.corpus([("subscriptions", "cheap pills"), ("文字", "lunch noon")]))
    listed = nb("classify", "--lines", stdin="cheap pills\nlunch noon\nwhat\n").out
    assert len({line.replace("文字", "wide").index("%") for line in listed.splitlines()}) == 1
    assert "-0.0000" not in nb("classify", "--alpha", "1e-9", stdin="cheap").out
    with_model(nb)
    assert " 0.0000" in nb("classify", SAMPLES / "inbox/prize.eml").out


def test_learn_refuses_a_missing_or_second_label(nb):
    name = nb.write("missed.eml", SPAM).name
    assert "another class" in nb.refuses("learn", "spam", f"ham={name}")
    ours, theirs = pty.openpty()
    with open(ours), open(theirs) as keyboard:
        learning = nb.start("learn", name, stdin=keyboard, stderr=PIPE)
        assert b"put its class first" in learning.communicate(timeout=60)[1]


def test_hostile_text_labels_and_names_are_shown_as_text(nb):
    nb.corpus([(HOSTILE, f"cheap pills {HOSTILE}"), ("ham", "lunch")])
    nb.write(HOSTILE, f"From: a@example.com\nSubject: {HOSTILE}\n\ncheap pills {HOSTILE}")
    formats = "text", "label", "source", "tsv", "csv", "json"
    for arguments in (
        ["train", "corpus"],
        ["info"],
        ["explain", HOSTILE],
        ["classify", HOSTILE + "missing"],
        ["classify", HOSTILE, "--lines", "--is", HOSTILE, "-t", "0"],
        *(["classify", HOSTILE, "-t", "0", "-f", format_name] for format_name in formats),
    ):
        shown = re.sub(STYLE, "", on_terminal(nb, *arguments))
        assert "[bold]<script>" in shown and not re.search("[\x1b\x07\x9b\u202e]", shown), arguments


def test_csv_holds_no_formula(nb):
    nb("train", nb.corpus([("=1+1", "cheap"), ("@ham", "lunch")]))
    cells = ["=cheap()", "+A1", "-2+3", "@SUM(A1)", "\t=A1", "x\r=A1", "-5"]
    nb.write("rows.jsonl", "\n".join(json.dumps({"text": "cheap", "=B1": cell}) for cell in cells))
    printed = nb("classify", "rows.jsonl", "-f", "csv").out
    rows = list(csv.reader(io.StringIO(printed, newline="")))
    assert len(rows) == 1 + len(cells)
    assert [cell for row in rows for cell in row if re.match(r"\s*[-=+@]", cell)] == ["-5"]


def test_a_name_cannot_add_a_line_or_a_column(nb):
    with_model(nb)
    name = nb.write("a\tb\nc", SPAM).name
    row = nb("classify", name, "-f", "tsv").out
    assert (row.count("\n"), row.count("\t")) == (1, 3)


@pytest.mark.parametrize("strictly", ["0", "1"])
def test_the_locale_of_cron(nb, strictly):
    env = {"LANG": "C", "LC_ALL": "C", "PYTHONUTF8": "0" if strictly == "1" else ""}
    nb("train", nb.corpus([("спам", "купити пиво"), ("пошта", "треба молоко")]), env=env)
    nb.write("лист.txt", "пиво пиво пиво")
    assert list(nb.model()["classes"]) == ["пошта", "спам"]
    assert nb("classify", "лист.txt", "--is", "спам", "-f", "source", env=env).out == "лист.txt\n"
    assert "пиво" in nb("explain", "лист.txt", env=env).out


def test_names_that_are_not_utf8(nb):
    name = os.fsdecode(b"caf\xe9")
    try:
        nb.write(name, "cheap")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    nb("train", nb.corpus([(name, "cheap pills"), ("ham", "lunch")]))
    assert nb("classify", name, "-f", "source", "-0").stdout == b"caf\xe9\0"
    assert nb.json("explain", name)[0]["source"] == name
    assert r"caf\xe9" in nb("explain", name).out
    assert "1 learned" in nb("learn", name, name).err
