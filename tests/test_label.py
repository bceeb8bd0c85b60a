"""`nb label`, answered by a script and by keys."""

import csv
import json
import os
import pty
import re
import select
import signal
import termios
import time
from contextlib import contextmanager
from subprocess import PIPE

import pytest
from conftest import SAMPLES, made_up
from support import counts_of, documents_of, with_model

import nbcli

PAIRS = made_up(300, ("ham", "spam", "eggs"), own_share=0.15)
TRUTH = {text: label for label, text in PAIRS}
STYLE = re.compile(r"\x1b\[[\d;]*m")


@pytest.fixture
def nb(nb):
    nb.write("pool.csv", "text\n" + "".join(f"{text}\n" for _, text in PAIRS))
    return nb


def answered(nb, count, *arguments, answer=lambda question: TRUTH[question["text"]], kill=False):
    """The questions that were answered."""
    asked = []
    with nb.start("label", "-qf", "json", *arguments, stdin=PIPE, stdout=PIPE, text=True) as run:
        while (line := run.stdout.readline()) and len(asked) < count:
            asked.append(json.loads(line))
            print(answer(asked[-1]), file=run.stdin, flush=True)
        if kill:
            run.kill()
        run.communicate()
    assert run.returncode == (-signal.SIGKILL if kill else 0)
    return asked


def rows_of(nb, name="labels.csv"):
    with open(nb.folder / name, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_answers_make_the_model_that_train_would(nb):
    asked = answered(nb, 60, "pool.csv")
    assert [(r["label"], r["text"]) for r in rows_of(nb)] == [
        (TRUTH[q["text"]], q["text"]) for q in asked
    ]
    assert all(q["random"] for q in asked[:20] + asked[4::5]) and not asked[-2]["random"]
    assert asked[0]["guesses"] == [] and asked[0]["accuracy"] is None
    assert sum(guess["probability"] for guess in asked[-1]["guesses"]) == pytest.approx(1)
    shown, saved = asked[-1]["accuracy"], nb.model()
    assert shown["low"] <= shown["estimate"] <= shown["high"] and shown["documents"] < 12
    assert "on 12 held-out documents" in nb("train", "labels.csv", "--text", "text").err
    assert counts_of(nb.model()) == counts_of(saved)


def test_after_a_kill_it_goes_on_and_never_asks_twice(nb):
    odd = ["=1+1 oba", "@oca\x1b[2J\x00 oda", 'two\r\n"lines", é', "NA", "label"]
    with open(nb.folder / "odd.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["id", "text"], *enumerate([*odd, *odd, " ", "a", "b", "c"])])
    labels = iter(["@home", "", "b", "B ", "@home", "b", "b", "b"])
    first = answered(nb, 7, "odd.csv", answer=lambda _: next(labels), kill=True)
    assert len(rows_of(nb)) == 7
    second = answered(nb, 99, "odd.csv", answer=lambda _: next(labels))
    assert len({question["text"] for question in first + second}) == 8 and len(second) == 1
    assert not any(cell.startswith(("=", "@")) for row in rows_of(nb) for cell in row.values())
    saved = nb.model()
    assert documents_of(saved) == {"@home": 2, "b": 5}
    nb("train", "labels.csv")
    assert counts_of(nb.model()) == counts_of(saved)


def test_a_mistyped_class_stops_a_script_and_loses_nothing(nb):
    run = nb(
        "label",
        "-qf",
        "json",
        "pool.csv",
        "--classes",
        "ham,spam",
        stdin="ham\nspam\nspan\n",
        status=2,
    )
    assert "did you mean 'spam'?" in run.err
    assert documents_of(nb.model()) == {"ham": 1, "spam": 1}


def test_a_model_of_other_work_is_only_added_to(nb):
    before = with_model(nb).read_bytes()
    assert "--new-class" in nb("label", "-qf", "json", "pool.csv", "--classes", "a,b", status=2).err
    assert (nb.folder / "nb-model.json").read_bytes() == before
    for total in 22, 24:
        assert answered(nb, 2, "pool.csv", answer=lambda _: "spam")[0]["guesses"]
        assert documents_of(nb.model()) == {"ham": 20, "spam": total}
    notes = nb.write("notes.txt", "mine")
    for option in "-m", "-o":
        nb("label", "-f", "json", "pool.csv", option, notes, stdin="a\nb\n", status=2)
    assert notes.read_text() == "mine"


def test_a_renamed_class_does_not_come_back_from_the_answers(nb):
    answered(nb, 12, "pool.csv")
    nb("rename", "spam", "junk")
    assert "no class 'spam'" in nb("label", "-qf", "json", "pool.csv", status=2).err
    assert "junk" in documents_of(nb.model())
    for old, new in ("spam", "junk"), ("ham", "good"):  # A change to the answers alone is taken.
        nb.write("labels.csv", (nb.folder / "labels.csv").read_text().replace(f"{old},", f"{new},"))
        answered(nb, 0, "pool.csv")
    assert list(documents_of(nb.model())) == ["eggs", "good", "junk"]


def test_answers_of_another_task_do_not_reach_a_model(nb):
    answered(nb, 12, "pool.csv", "-m", "other.json")
    before = with_model(nb).read_bytes()
    assert "no class 'eggs'" in nb("label", "-qf", "json", "pool.csv", status=2).err
    assert (nb.folder / "nb-model.json").read_bytes() == before


def test_its_own_files_cannot_be_among_the_documents(nb):
    assert "run nb outside ." in nb("label", "-qf", "json", ".", status=2).err


def test_what_was_learned_meanwhile_stays(nb):
    def answer(question):
        nb("learn", "ham", "--new-class", stdin=f"a note on {question['source']}")
        return "spam"

    answered(nb, 2, "pool.csv", answer=answer)
    assert documents_of(nb.model()) == {"ham": 2, "spam": 2}


def test_a_file_of_ones_own_keeps_its_rows_and_dialect(nb):
    nb.write("mine.csv", f"id;team;text\n7;ham;{PAIRS[0][1]}\n8;spam;{PAIRS[1][1]}\n")
    assert "--label" in nb("label", "-qf", "json", "pool.csv", "-o", "mine.csv", status=2).err
    answered(nb, 3, "pool.csv", "-o", "mine.csv", "--label", "team")
    lines = (nb.folder / "mine.csv").read_text().splitlines()
    assert lines[:2] == ["id;team;text;nb_source;nb_test", f"7;ham;{PAIRS[0][1]};;"]
    assert len(lines) == 6 and sum(documents_of(nb.model()).values()) == 5


@pytest.mark.parametrize("others", [0, 1])
def test_ones_own_text_is_counted_once_when_it_gains_a_quote(nb, others):
    nb.write("mine.csv", f"label,text\nham,@you {PAIRS[0][1]}\nspam,={PAIRS[1][1]}\n")
    nb("train", "mine.csv")
    for _ in range(others):
        nb("learn", "ham", stdin="a note")
    for _ in range(2):
        answered(nb, 1, "pool.csv", "-o", "mine.csv", answer=lambda _: "ham")
    assert documents_of(nb.model()) == {"ham": 3 + others, "spam": 1}


@pytest.mark.parametrize(
    "source",
    [
        [SAMPLES / "inbox"],
        ["--lines", "pool.csv"],
        [SAMPLES / "new-tickets.xlsx"],
        [SAMPLES / "issues.jsonl", "--multi-label"],
        [SAMPLES / "people.csv", "--number", "height", "--number", "weight"],
    ],
    ids=["mail", "lines", "workbook", "several labels", "numbers"],
)
def test_any_source(nb, source):
    labels = iter(["a", "b", "a, b" if "--multi-label" in source else "a", "b"])
    assert answered(nb, 4, *source, answer=lambda _: next(labels))[-1]["guesses"]
    assert nbcli.load(nb.folder / "nb-model.json").labels == ["a", "b"]
    nb("classify", *(part for part in source[:2] if part not in ("--number", "--multi-label")))
    nb("train", "labels.csv")


@contextmanager
def terminal(nb, *arguments):
    """A function that presses keys and returns the screen, once that shows what is awaited."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    nb.env |= {"TERM": "xterm-256color", "NO_COLOR": ""}
    modes = termios.tcgetattr(theirs)

    def press(keys, awaited):
        os.write(ours, keys.encode())
        shown, end = "", "\n" if keys == "q" else "\x1b[J"
        while not (awaited in STYLE.sub("", shown) and shown.endswith(end)):
            assert select.select([ours], [], [], 30)[0], shown
            shown += os.read(ours, 1 << 16).decode(errors="replace")
        return shown.rpartition("\x1b[H")[2]

    with nb.start("label", *arguments, preexec_fn=lambda: os.login_tty(theirs)) as run:
        try:
            yield press
            press("q", "Saved")
            assert run.wait() == 0 and termios.tcgetattr(ours) == modes
        finally:
            run.kill()


def test_keys_answer_skip_and_undo(nb):
    with terminal(nb, "pool.csv", "--classes", "ham,spam") as press:
        press("", "0 labels")
        press("1", "1 label,")
        second = press("2s", "skipped")
        press("2", "3 labels")
        assert re.search(r"row \d+", press("u", "Taken back"))[0] in second
        assert "add this class" in press("/eggs", "eggs")
        press("\r", "3 labels")
    assert [row["label"] for row in rows_of(nb)] == ["ham", "spam", "", "eggs"]


def test_of_many_classes_one_is_found_by_a_part_of_its_name(nb):
    classes = ",".join(f"topic_{number}_{'abcdefg'[number % 7]}" for number in range(77))
    with terminal(nb, "pool.csv", "--classes", classes) as press:
        press("", "0 labels")
        press("/76\r", "1 label,")
        press("/_g\x1b[B\r", "2 labels")
    assert [row["label"] for row in rows_of(nb)] == ["topic_76_g", "topic_13_g"]


def test_the_deciding_words_are_highlighted_and_text_commands_nothing(nb):
    with_model(nb)
    nb.write("new/\x1b[2J.txt", "Claim your free prize \x1b]0;title\x07\x9b2J [bold]\u202e now")
    nb.write("new/long.txt", "free prize \x1b[2J\n" + "more\n" * 100)
    with terminal(nb, "new") as press:
        screens = press("", "0 labels") + press("\r", "1 label,")
    assert re.search(r"\x1b\[1;4;3\dm(free|prize)", screens) and "more lines" in screens
    assert not re.search("[\x1b\x07\x9b\u202e]", re.sub(r"\x1b\[([\d;]*m|[JK])", "", screens))


def test_a_closed_terminal_saves_the_model(nb):
    ours, theirs = pty.openpty()
    asked = "label", "pool.csv", "--classes", "ham,spam"
    with nb.start(*asked, preexec_fn=lambda: os.login_tty(theirs)) as run:
        for key in b"1", b"2", b"":
            while not os.read(ours, 1 << 16).endswith(b"\x1b[J"):
                pass
            os.write(ours, key)
        os.close(ours)
        while run.poll() is None:  # as the shell passes it on
            run.send_signal(signal.SIGHUP)
            time.sleep(0.01)
    assert documents_of(nb.model()) == {"ham": 1, "spam": 1}


def test_the_answers_cannot_go_in_a_column_of_the_documents(nb):
    assert "--label" in nb.refuses("label", "-f", "json", "pool.csv", "--label", "Text")
    assert not (nb.folder / "labels.csv").exists()


def test_a_decimal_comma_keeps_its_meaning_in_the_answers(nb):
    nb.write("parcels.csv", "text;kg\n" + "".join(f"{PAIRS[n][1]};1,25{n}\n" for n in range(9)))
    answered(nb, 9, "parcels.csv", "--text", "text", "--number", "kg")
    assert "is read as 1.25" in nb("train", "labels.csv").err


def test_leaving_without_an_answer_leaves_the_model_alone(nb):
    before = with_model(nb, "tickets.csv").read_bytes()
    answered(nb, 0, "pool.csv")
    assert (nb.folder / "nb-model.json").read_bytes() == before
