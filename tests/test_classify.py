"""Formats, thresholds, selection and the ways of a filter in a pipeline."""

import csv
import json
import math
import os
import select
import shutil
from subprocess import PIPE

import pytest
from conftest import SAMPLES
from pytest import approx
from support import FOREIGN, HAM, SPAM, sample_model, with_model

import nbcli

VERDICTS = {"c.txt": "spam", "a.txt": "ham", "b.txt": "unsure"}


@pytest.fixture(autouse=True)
def documents(nb):
    with_model(nb)
    for name, text in zip(VERDICTS, [SPAM, HAM, FOREIGN], strict=True):
        nb.write(name, text)


def test_every_format_gives_the_same_facts_in_input_order(nb):
    def lines(format_name):
        return nb("classify", *VERDICTS, "-f", format_name).out.splitlines()

    results = nb.json("classify", *VERDICTS)
    facts = [
        [source, verdict, result["label"], approx(result["probability"], abs=1e-4)]
        for (source, verdict), result in zip(VERDICTS.items(), results, strict=True)
    ]
    assert [result["source"] for result in results] == lines("source") == list(VERDICTS)
    assert [result["confident"] for result in results] == [True, True, False]
    assert lines("label") == list(VERDICTS.values())
    header, *rows = csv.reader(lines("csv"))
    assert header == ["source", "nb_verdict", "nb_label", "nb_probability", "nb_reason"]
    assert [row[4] for row in rows] == [result["reason"] or "" for result in results]
    for table in rows, [line.split("\t") for line in lines("tsv")]:
        assert [[*row[:3], float(row[3])] for row in table] == facts
    for line, (source, verdict) in zip(lines("text"), VERDICTS.items(), strict=True):
        assert line.startswith(verdict) and source in line


def test_probabilities_are_the_softmax_of_the_log_scores(nb):
    with_model(nb, "tickets.csv")
    results = nb.json("classify", SAMPLES / "tickets.csv")
    assert [r["source"] for r in results] == [f"{SAMPLES}/tickets.csv:{n + 1}" for n in range(100)]
    for result in results:
        shares = {label: math.exp(score) for label, score in result["log_scores"].items()}
        expected = {label: share / sum(shares.values()) for label, share in shares.items()}
        assert result["probabilities"] == approx(expected, abs=1e-12)
        assert result["probability"] == result["probabilities"][max(shares, key=shares.get)]


def test_csv_gives_a_table_back_and_can_be_fed_in_again(nb):
    with_model(nb, "tickets.csv")
    nb.write("new.csv", 'id,text\n7,"refund, please:\nI was charged twice"\n8,\n')
    first = nb("classify", "new.csv", "-f", "csv").out
    header, *rows = csv.reader(first.splitlines(keepends=True))
    assert header == ["id", "text", "nb_verdict", "nb_label", "nb_probability", "nb_reason"]
    assert [row[:3] for row in rows] == [
        ["7", "refund, please:\nI was charged twice", "billing"],
        ["8", "", "unsure"],
    ]
    assert nb("classify", nb.write("again.csv", first), "-f", "csv").out == first


@pytest.mark.parametrize(
    ("threshold", "verdict"),
    [
        *((level, "ham") for level in ("60%", "60", "0.6", 0.6, "ham=60%", {"HAM": 0.6}, 0)),
        *((level, "unsure") for level in ("70%", "70", "0.7", "spam=60%", "100%", 1)),
        (["ham=70%", "50%"], "unsure"),
        (["99%", "ham=50%"], "ham"),
    ],
)
def test_thresholds(nb, threshold, verdict):
    model = nbcli.load(with_model(nb, "three"))
    assert model.classify("треба купити сигарети", threshold).verdict == verdict


def test_the_threshold_option(nb):
    with_model(nb, "three")
    options = "--threshold", "99%", "--threshold", "ham=55", "-f", "label"
    assert nb("classify", "--lines", *options, stdin="треба\nпиво\n").out == "ham\nunsure\n"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--threshold", "180%"], "180%"),
        (["--threshold", "nan"], "nan"),
        (["--threshold", "spma=90%"], "'spam'"),
        (["--is", "eggs"], "ham, spam"),
        (["--alpha", "-1"], "alpha"),
        (["--top", "0"], "--top"),
        (["-0"], "-f source"),
        (["--fromat", "json"], "--format"),
        (["--set", "colour=red"], "--set"),
        (["-m", "missing.json"], "nb train"),
    ],
)
def test_a_bad_option_is_refused_with_the_way_out(nb, options, said):
    assert said in nb.refuses("classify", *options, stdin=SPAM)


def test_is_keeps_documents_as_grep_does(nb):
    kept = nb("classify", *VERDICTS, "--is", "unsure", "--is", "Spam", "-f", "source")
    assert kept.out == "c.txt\nb.txt\n"
    assert nb("classify", "a.txt", "--is", "spam", status=1).out == ""
    quiet = nb("classify", *VERDICTS, "--is", "spam", "-q")
    assert quiet.out + quiet.err == ""


def test_is_prints_lines_byte_for_byte(nb):
    spam = [SPAM.encode() + ending for ending in (b" \t\r\n", b" \xa3\x1b[0m\n", b"")]
    given = b"".join([spam[0], HAM.encode() + b"\n\n", *spam[1:]])
    assert nb("classify", "--lines", "--is", "spam", stdin=given).stdout == b"".join(spam)


@pytest.mark.parametrize("format_name", ["text", "label", "source", "tsv", "json"])
def test_every_line_gets_one_line(nb, format_name):
    run = nb("classify", "--lines", "-f", format_name, stdin=f"\n{SPAM}\n \n\n{HAM}")
    assert run.out.count("\n") == 5


def test_empty_input(nb):
    assert nb("classify").out.startswith("unsure: nothing in it is known")
    assert nb("classify", "--lines").out == ""
    nb("classify", "--lines", "--is", "spam", status=1)


def test_top_limits_the_classes_shown(nb):
    with_model(nb, "tickets.csv")
    text = nb("classify", "--top", 2, stdin="refund my invoice").out
    assert sum(team in text for team in ("accounts", "billing", "shipping", "technical")) == 2


def test_least_sure_comes_first(nb):
    results = nb.json("classify", SAMPLES / "inbox")
    expected = sorted(results, key=lambda result: result["probability"])[:3]
    assert nb.json("classify", SAMPLES / "inbox", "--least-sure", 3) == expected


def test_set_asks_about_one_row(nb):
    nb("train", SAMPLES / "games.csv", "--label", "played", "--force")
    (unseen,) = nb.json("classify", "--set", "weather=sunny", "--set", "field=flooded")
    assert unseen["log_scores"] == nb.json("classify", "--set", "weather=sunny")[0]["log_scores"]
    assert "weather, field" in nb.refuses("classify", "--set", "wind=high")


def test_a_text_is_the_same_as_a_row_of_one_text_column(nb):
    nb.write("rows.csv", f'message\n"{SPAM}"\n')
    for source in "mail", "tickets.csv":
        with_model(nb, source)
        row, plain = nb.json("classify", "rows.csv", "c.txt")
        assert row["log_scores"] == approx(plain["log_scores"])


def test_it_goes_on_past_an_unreadable_file(nb):
    nb.write("photo.png", b"\x89PNG\r\n\x1a\n" + bytes(100))
    sources = "missing.txt", "photo.png", "c.txt"
    run = nb("classify", *sources, "--is", "spam", "-f", "source", status=2)
    assert run.out == "c.txt\n"
    assert [line.split(": ")[1] for line in run.err.splitlines()] == list(sources[:2])


def test_the_model_is_the_option_else_the_variable(nb):
    nb.write("tickets.json", sample_model("tickets.csv"))
    env = {"NB_MODEL": "tickets.json"}
    assert "billing" in nb("classify", "c.txt", env=env).out
    assert "billing" not in nb("classify", "c.txt", "-m", "nb-model.json", env=env).out


def test_moving_spam_from_the_shell(nb):
    shutil.copytree(SAMPLES / "inbox", nb.folder / "inbox")
    nb.write("inbox/two words\n.txt", SPAM)
    nb.shell(
        "mkdir junk; for name in a.txt c.txt; do "
        'if nb classify -q --is spam "$name"; then mv -n "$name" junk/; fi; done; '
        "nb classify --is spam -f source -0 inbox/ | xargs -0r sh -c 'mv -n \"$@\" junk/' -"
    )
    moved = {"c.txt", "message.txt", "prize.eml", "verify.eml", "two words\n.txt"}
    assert set(os.listdir(nb.folder / "junk")) - {"bike-sale.eml"} == moved


@pytest.mark.parametrize("options", [["--is", "spam"], ["-f", "json"]])
def test_a_line_is_answered_before_the_next_comes(nb, options):
    with nb.start("classify", "--lines", *options, stdin=PIPE, stdout=PIPE, bufsize=0) as process:
        for number in 1, 2, 3:
            process.stdin.write(line := f"{SPAM}\n".encode())
            assert select.select([process.stdout], [], [], 60)[0]
            answer = process.stdout.readline()
            assert answer == line or json.loads(answer)["source"] == f"-:{number}"
    assert process.returncode == 0


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_closed_pipe_ends_it_quietly(nb, jobs):
    nb.write("big.txt", f"{SPAM}\n" * 100_000)
    run = nb.shell(f"nb classify --lines --jobs {jobs} < big.txt | head -1")
    assert run.out.startswith("spam") and run.err == ""


@pytest.mark.parametrize("options", [[], ["--text", "text"]])
def test_json_rows_on_an_open_pipe_are_answered_as_they_arrive(nb, options):
    with_model(nb, "tickets.csv")
    texts = {"I was charged twice, 20 €": "billing", "My parcel is late": "shipping"}
    with nb.start("classify", "-f", "json", *options, stdin=PIPE, stdout=PIPE) as process:
        for number, (text, team) in enumerate(texts.items()):
            row = {"id": number, "text": text}
            process.stdin.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
            process.stdin.flush()
            assert select.select([process.stdout], [], [], 60)[0]
            result = json.loads(process.stdout.readline())
            assert (result["row"], result["label"]) == (row, team)
