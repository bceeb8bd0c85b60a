"""What all the commands share: help, completion, and how they start and end."""

import os
import shutil
import sys

import pytest
from conftest import SAMPLES
from support import SPAM, sample_model, with_model

import nbcli
from nbcli.cli import COMMANDS, run


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_ends_with_an_example(command, capfd):
    assert run([*command, "--help"]) == 0
    title, *examples = capfd.readouterr().out.split("\n\n")[-1].splitlines()
    assert title.strip() == "Example:"
    assert any(" ".join(["nb", *command]) in example for example in examples)


def test_the_version_from_the_script_and_from_the_module(nb):
    assert nb("--version").out == f"nb {nbcli.__version__}\n"
    assert nb.shell(f"'{sys.executable}' -m nbcli --version").out == f"nb {nbcli.__version__}\n"


def test_no_command_or_a_mistyped_one(nb):
    assert "Commands:" in nb(status=2).err
    assert "'classify'" in nb.refuses("clasify")


def test_closed_streams(nb):
    with_model(nb)
    nb.write("spam.txt", SPAM)
    nb.shell("nb learn spam spam.txt <&- >&- 2>&-")
    assert nb.model()["classes"]["spam"]["documents"] == 21
    nb.shell("nb classify -q --is spam spam.txt >&-")
    assert "Bad file descriptor" in nb.shell("nb classify spam.txt >&-", status=2).err
    assert "standard input is closed" in nb.shell("nb learn spam <&-", status=2).err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_output_that_cannot_be_written_is_an_error(nb):
    with_model(nb)
    assert "No space left" in nb.shell("nb classify > /dev/full", stdin=SPAM, status=2).err


def test_a_closed_pipe_hides_no_failure(nb):
    with_model(nb)
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as closed:
        assert nb.start("classify", "missing.txt", SAMPLES / "inbox", stdout=closed).wait() == 2


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("nb cla", ["classify"]),
        ("nb classify --thr", ["--threshold"]),
        ("nb learn ", ["ham", "spam"]),
        ("nb classify --is ", ["ham", "spam", "unsure"]),
        ("nb explain -m ~/tickets.json --against b", ["billing"]),
        ("nb learn -m missing.json ", []),
    ],
)
def test_completion_in_bash(nb, line, expected):
    with_model(nb)
    nb.write("tickets.json", sample_model("tickets.csv"))
    if nb.shell("echo $BASH_VERSINFO").out.strip() == "3":
        pytest.skip("completion needs bash 4.4")
    words = " ".join(f"'{word}'" for word in line.split(" "))
    script = (
        f'eval "$(_NB_COMPLETE=bash_source nb)"; COMP_WORDS=({words}); '
        f'COMP_CWORD={line.count(" ")}; _nb_completion nb; echo "${{COMPREPLY[@]}}"'
    )
    completed = nb.shell(script, env={"HOME": str(nb.folder)})
    assert (completed.out.split(), completed.err) == (expected, "")


@pytest.mark.skipif(not shutil.which("fish"), reason="fish is not installed")
def test_completion_in_fish(nb):
    with_model(nb)
    script = '_NB_COMPLETE=fish_source nb | source; complete -C "nb learn "'
    assert nb.shell(f"fish --no-config -c '{script}'").out.split() == ["ham", "spam"]
