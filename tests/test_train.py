"""What `train` and `info` say, and what `train` refuses."""

import gzip

import pytest
from conftest import SAMPLES, made_up
from support import counts_of, documents_of, labelled_lines, sample_model, with_model

import nbcli

TWO = [("spam", "cheap pills"), ("ham", "lunch at noon")]


def test_the_summary_goes_to_standard_error(nb):
    run = nb("train", SAMPLES / "mail")
    assert run.out == "" and "40 documents" in run.err and "accuracy" in run.err
    assert (nb.folder / "nb-model.json").read_bytes() == sample_model()


def test_every_kind_of_source_gives_the_same_counts(nb):
    pairs = made_up(12)
    nb.corpus(pairs)
    nb.write("lines.txt.gz", gzip.compress(labelled_lines(pairs).encode()))
    nb.write("rows.csv", "".join(f"{a},{b}\n" for a, b in [("label", "text"), *pairs]))
    named = "ham=~/corpus/ham", "spam=corpus/spam"
    for sources in ["corpus"], named, ["--lines", "lines.txt.gz"], ["rows.csv"]:
        run = nb("train", "-q", *sources, env={"HOME": str(nb.folder)})
        assert run.out + run.err == ""
        assert counts_of(nb.model()) == counts_of(nbcli.train(pairs))


def test_spellings_of_a_label_are_one_class_and_every_copy_counts():
    model = nbcli.train([("Spam", "pills"), ("spam ", "pills"), *TWO])
    assert documents_of(model) == {"ham": 1, "spam": 3}


def test_what_is_skipped_is_counted(nb):
    nb.corpus(TWO)
    nb.write("corpus/notes.txt", "loose")
    nb.write("corpus/spam/scan.png", b"\x89PNG\r\n" + bytes(100))
    summary = nb("train", "corpus").err
    assert "binary files: 1" in summary and "outside the class folders: 1" in summary


@pytest.mark.parametrize(
    ("pairs", "arguments", "said"),
    [
        (TWO[:1], [], "only one class"),
        ([("Unsure", "hm"), *TWO], [], "Unsure"),
        (TWO, ["spam=missing.txt"], "missing.txt"),
        (TWO, ["--alpha", "inf"], "alpha"),
        (TWO, ["-m", "no/such/folder.json"], "no/such/folder.json"),
    ],
)
def test_a_failed_training_saves_nothing(nb, pairs, arguments, said):
    assert said in nb.refuses("train", nb.corpus(pairs), *arguments)
    assert [path.name for path in nb.folder.iterdir()] == ["corpus"]


def test_columns_that_are_not_evident_are_listed(nb):
    assert "--label. The columns are 'weather', 'field'" in nb.refuses(
        "train", SAMPLES / "games.csv"
    )


def test_info(nb):
    with_model(nb, "tickets.csv")
    (info,) = nb.json("info", "--top", 20)
    assert (info["method"], info["vocabulary_size"]) == ("auto", nb.model()["vocabulary_size"])
    assert "invoice" in [entry["word"] for entry in info["classes"]["billing"]["telling"]]
    (billing,) = [line for line in nb("info").out.splitlines() if line.startswith("billing")]
    assert billing.split()[1] == "25" and "invoice" in billing


def test_info_describes_columns(nb):
    nb("train", SAMPLES / "people.csv", "--label", "sex")
    assert "height (number, gaussian)" in nb("info").out
    assert len(nb.json("info")[0]["columns"]) == 3
