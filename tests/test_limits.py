"""Large input works, or is refused, within a cap on memory. Every run has a timeout too."""

import gzip
import resource
import sys

import pytest
from support import SPAM, labelled_lines, sample_model, with_model

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")

MEGABYTE = 1 << 20


def capped(megabytes):
    limit = megabytes * MEGABYTE
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit))}


def classes(count):
    return labelled_lines((f"c{n}", f"about topic{n} and group{n % 50}") for n in range(count))


def test_the_most_classes(nb):
    nb("train", "--lines", "-", stdin=classes(10_000), **capped(1500))
    (result,) = nb.json("classify", stdin="topic1234 and group34", **capped(1000))
    assert result["label"] == "c1234" and len(result["probabilities"]) == 10_000


def test_too_many_classes(nb):
    assert "10,000" in nb.refuses("train", "--lines", "-", stdin=classes(10_001), **capped(1000))


@pytest.mark.parametrize(
    "filler",
    ["free cash prize " * 500_000, "x" * 10 * MEGABYTE, "я\u0301" * MEGABYTE, "<div>" * 200_000],
    ids=["a long line", "a long word", "a long accented word", "deep HTML"],
)
def test_a_large_document(nb, filler):
    with_model(nb)
    nb.write("large.txt", f"{filler} {SPAM}")
    nb("learn", "spam", "large.txt", **capped(1000))
    for command in ["classify", "--lines"], ["explain"]:
        assert nb.json(*command, "large.txt", **capped(1000))[0]["label"] == "spam"


@pytest.mark.parametrize("command", ["classify", "classify --lines", "learn spam"])
def test_an_endless_document_is_refused(nb, command):
    path = with_model(nb)
    run = nb.shell(f"yes | tr -d '\\n' | nb {command}", status=2, **capped(1000))
    assert "64 MiB" in run.err
    assert path.read_bytes() == sample_model()


def test_a_file_that_expands_without_measure_is_refused(nb):
    with_model(nb)
    nb.write("bomb.gz", gzip.compress(b"a" * MEGABYTE) * 4000)
    assert "64 MiB" in nb.refuses("classify", "bomb.gz", **capped(1000))
