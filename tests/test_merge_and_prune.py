import json

import numpy as np
import pytest
from conftest import SAMPLES, made_up
from support import counts_of, documents_of, large_model, made_up_rows, saved

import nbcli

LABELS = ("ham", "spam", "news")


def accuracy(model, labels=LABELS[:2]):
    truth, texts = zip(*made_up(600, labels, seed=9), strict=True)
    return np.mean(np.array([result.label for result in model.classify_many(texts)]) == truth)


@pytest.mark.parametrize(
    "parts",
    [
        [made_up(30), made_up(40, seed=1), made_up(5, seed=2)],
        [made_up(30), made_up(20)],
        [made_up(30), made_up(30, ("news", "Spam"), seed=1)],
        [made_up_rows(60), made_up_rows(70, seed=1)],
    ],
    ids=["text", "shared documents", "other classes", "rows"],
)
def test_merging_in_any_order_equals_training_together(parts):
    models = [nbcli.train(part) for part in parts]
    together = counts_of(nbcli.train([pair for part in parts for pair in part]))
    assert counts_of(nbcli.merge(models).model) == together
    assert counts_of(nbcli.merge(models[::-1]).model) == together


def test_a_merged_model_is_as_accurate():
    pairs = made_up(600, LABELS)
    merged = nbcli.merge([nbcli.train(pairs[start::4]) for start in range(4)]).model
    assert accuracy(merged, LABELS) > accuracy(nbcli.train(pairs), LABELS) - 0.02


def test_merge_reports_shared_documents_and_may_replace_one_of_its_models(nb):
    pairs = made_up(30)
    nb.write("a.json", saved(nbcli.train(pairs[:20])))
    nb.write("b.json", saved(nbcli.train(pairs[14:])))
    assert "share 6 documents" in nb("merge", "a.json", "b.json", "-m", "a.json").err
    assert documents_of(nb.model("a.json")) == {"ham": 18, "spam": 18}
    assert "--force" in nb.refuses("merge", "b.json", "b.json", "-m", "a.json")


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (lambda: nbcli.train(made_up(9), alpha=2), "--alpha"),
        (lambda: nbcli.train(made_up_rows(30)), "columns"),
    ],
)
def test_unlike_models_are_not_merged(other, said):
    with pytest.raises(nbcli.ModelError, match=said):
        nbcli.merge([nbcli.train(made_up(9)), other()])


def test_pruning_to_a_number_of_features_and_to_a_size(nb):
    path = nb.write("nb-model.json", large_model())
    before = accuracy(nbcli.load(path))
    nb("prune", "--features", "20k")
    assert nb.json("info")[0]["features"] == 20_000
    nb("prune", "--size", "200kB")
    assert 150_000 < path.stat().st_size <= 200_000
    assert accuracy(nbcli.load(path)) > before - 0.03
    assert "approximate" in nb("forget", stdin=made_up(1)[0][1]).err


@pytest.mark.parametrize("options", [[], ["--size", "10"], ["--size", "big"], ["--features", "0"]])
def test_an_impossible_pruning_changes_nothing(nb, options):
    path = nb.write("nb-model.json", before := saved(nbcli.train(made_up(20))))
    nb.refuses("prune", *options)
    assert path.read_bytes() == before


def test_a_table_without_text_has_nothing_to_prune(nb):
    nb("train", SAMPLES / "people.csv", "--label", "sex")
    before = nb.model()
    nb("prune", "--features", 5)
    assert nb.model() == before


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["auto", "multinomial", "bernoulli", "complement"])
def test_forgetting_after_pruning_never_goes_below_zero(nb, method):
    pairs = made_up(100)
    model = nbcli.train(pairs[:70], method)
    model.prune(features=40)
    model.update(pairs[70:])
    model.forget([text for _, text in pairs[:60]])
    file = json.loads(data := saved(model))
    for label, words in file["words"].items():
        assert all(0 < count <= file["classes"][label]["words"] for count in words.values())
    results = nbcli.load(nb.write("model.json", data)).classify_many([text for _, text in pairs])
    assert np.isfinite(results.log_scores).all()
    model.forget([text for label, text in pairs if label == "spam"])
    assert documents_of(nbcli.load(nb.write("model.json", saved(model)))) == {"ham": 20}
