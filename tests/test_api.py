"""The Python API, and that a score does not depend on how it was asked for."""

import doctest
import random
import string
from importlib import import_module

import numpy as np
import pytest
from conftest import SAMPLES, made_up
from support import large_model, made_up_rows, with_model

import nbcli
from nbcli.methods import METHODS

QUERIES = [text for _, text in made_up(25, seed=1)] + ["", "¿Qué?", "oca " * 300]


def one_by_one(model, documents):
    return [list(model.classify(document).log_scores.values()) for document in documents]


def assert_same(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", ["nbcli", "nbcli.api", "nbcli.model", "nbcli.sklearn"])
def test_the_examples_in_the_docstrings(name, tmp_path, monkeypatch):
    (tmp_path / "sample_data").symlink_to(SAMPLES)
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testmod(import_module(name), extraglobs={"nbcli": nbcli})
    assert tried and not failed


def test_every_public_name_is_there():
    assert all(getattr(nbcli, name).__name__ == name for name in nbcli.__all__)


def test_the_command_and_the_api_agree(nb):
    results = nbcli.load(with_model(nb)).classify_many(nbcli.read(SAMPLES / "inbox"))
    printed = nb.json("classify", SAMPLES / "inbox")
    assert [found["log_scores"] for found in printed] == [result.log_scores for result in results]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: nbcli.train([]), nbcli.InputError),
        (lambda: nbcli.train(made_up(4), "magic"), nbcli.InputError),
        (lambda: nbcli.train(made_up(4)).classify("oca", threshold=180), nbcli.InputError),
        (lambda: nbcli.train(made_up(4)).classify(None), nbcli.InputError),
        (lambda: nbcli.train(made_up(4)).classify_many(["oca", None]), nbcli.InputError),
        (lambda: nbcli.train([("a", "text"), ("b", float("nan"))]), nbcli.InputError),
        (lambda: nbcli.load(SAMPLES / "games.csv"), nbcli.ModelError),
    ],
)
def test_mistakes_raise_the_packages_errors(call, error):
    with pytest.raises(error):
        call()


@pytest.mark.parametrize("labels", ["ab", "abcde"])
@pytest.mark.parametrize("method", METHODS)
def test_one_document_or_many_in_memory_or_loaded(method, labels, tmp_path):
    model = nbcli.train(made_up(100, labels), method)
    model.save(tmp_path / "model.json")
    loaded = nbcli.load(tmp_path / "model.json")
    expected = model.classify_many(QUERIES).log_scores
    assert_same(loaded.classify_many(QUERIES).log_scores, expected)
    assert_same(one_by_one(model, QUERIES), expected)
    assert_same(one_by_one(loaded, QUERIES), expected)


@pytest.mark.parametrize("size", [30, 200])
def test_one_row_or_many_in_memory_or_loaded(size, tmp_path):
    model, rows = nbcli.train(made_up_rows(size)), [row for _, row in made_up_rows(20, seed=1)]
    model.save(tmp_path / "model.json")
    expected = model.classify_many(rows).log_scores
    assert_same(one_by_one(nbcli.load(tmp_path / "model.json"), rows), expected)


def test_a_large_model_read_in_part_or_whole(nb):
    path = nb.write("model.json", large_model())
    whole = nbcli.load(path)
    whole.info()
    in_part = [one_by_one(nbcli.load(path), [query])[0] for query in QUERIES]
    assert_same(in_part, whole.classify_many(QUERIES).log_scores)


@pytest.mark.parametrize("method", ["auto", "multinomial", "bernoulli"])
def test_a_very_large_batch_scores_as_single_documents_do(method):
    chance = random.Random(0)
    rare = ["".join(chance.choices(string.ascii_lowercase, k=5)) for _ in range(5000)]
    pairs = [(c, " ".join([text, *chance.sample(rare, 30)])) for c, text in made_up(6000, "abc")]
    model, texts = nbcli.train(pairs[:300], method), [text for _, text in pairs]
    batch = model.classify_many(texts, jobs=1)
    assert_same(batch.log_scores[::250], one_by_one(model, texts[::250]))
    assert batch.verdicts[::250] == [model.classify(text).verdict for text in texts[::250]]


@pytest.mark.parametrize(
    "pairs", [made_up(30), [("spam", "cheap pills"), ("ham", "lunch at noon")]]
)
def test_swapped_pairs_are_an_error(pairs):
    with pytest.raises(ValueError, match="the label comes first"):
        nbcli.train((text, label) for label, text in pairs)


def test_integer_labels_come_back_as_integers():
    pairs = [(int(label == "spam"), text) for label, text in made_up(40)]
    found = nbcli.train(pairs).classify_many(text for _, text in pairs).to_dict()
    assert found["nb_label"].tolist() == [label for label, _ in pairs]
