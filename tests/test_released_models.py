"""Stored models that every later release must open. Never regenerate these files."""

import json

import pytest
from conftest import ROOT, SAMPLES
from support import counts_of

import nbcli

MODELS = ROOT / "tests/models"
EXPECTED = json.loads((MODELS / "expected.json").read_text("utf-8"))
MAIL = (SAMPLES / "inbox/bike-sale.eml").read_bytes()
# What each was trained on, and a label and a document that it has not learned.
TRAINED = {
    "version-1-mail.json": ("mail", "spam", MAIL),
    "version-2-mail.json": ("mail", "spam", MAIL),
    "version-2-table.json": ("tickets.csv", "billing", "Your invoice has my old address on it"),
    "version-2-labels.json": ("issues.jsonl", "bug", "Printing a second page freezes the app"),
}


def stored(nb, name, path="nb-model.json"):
    return json.loads(nb.write(path, (MODELS / name).read_bytes()).read_bytes())


def size_of(model):
    return sum(entry["documents"] for entry in model["classes"].values())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_model_opens_whole_and_scores_as_it_did(nb, name):
    stored(nb, name)
    expected = EXPECTED[name]
    (info,) = nb.json("info")
    assert {label: c["documents"] for label, c in info["classes"].items()} == expected["documents"]
    (result,) = nb.json("classify", *expected["arguments"], stdin=expected["stdin"])
    assert result["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-9)


@pytest.mark.parametrize("name", TRAINED)
def test_a_stored_model_learns_in_all_its_views_and_forgets_exactly(nb, name):
    before, (_, label, document) = stored(nb, name), TRAINED[name]
    counts = counts_of(nbcli.load(MODELS / name))
    nb("learn", label, stdin=document)
    learned = nb.model()
    assert (learned["version"], size_of(learned)) == (3, size_of(before) + 1)
    for view in "words", "triples", "closing", "neighbours", "layout":
        assert sum(learned["views"][view]["totals"]) > sum(before["views"][view]["totals"])
    nb("forget", stdin=document)
    assert all(nb.model()[name] == before[name] for name in ("classes", "views", "words"))
    assert counts_of(nb.model()) == counts


@pytest.mark.parametrize("name", TRAINED)
def test_a_stored_model_still_knows_its_documents(nb, name):
    before, source = stored(nb, name), SAMPLES / TRAINED[name][0]
    nb("train", "--update", source)
    assert nb.model() == before
    nb("forget", source)
    assert not any(nb.model()[name] for name in ("classes", "views", "words"))


def test_an_update_moves_and_adds_rows_of_a_stored_table(nb):
    before = stored(nb, "version-2-table.json")["classes"]
    rows = (SAMPLES / "tickets.csv").read_text().replace("\naccounts,", "\nbilling,", 1)
    nb("train", "--update", nb.write("tickets.csv", rows + "shipping,The box came open\n"))
    after = nb.model()["classes"]
    changes = {team: after[team]["documents"] - before[team]["documents"] for team in before}
    assert changes == {"accounts": -1, "billing": 1, "shipping": 1, "technical": 0}


@pytest.mark.parametrize("name", TRAINED)
def test_stored_models_merge_in_all_their_views(nb, name):
    old = stored(nb, name, "old.json")
    nb("merge", "old.json", "old.json")
    for view, counts in nb.model()["views"].items():
        assert counts["totals"] == [2 * total for total in old["views"][view]["totals"]]
    assert nb.model()["views"].keys() == old["views"].keys()


@pytest.mark.parametrize("name", TRAINED)
def test_a_stored_model_merges_with_a_new_one_in_the_views_that_both_have(nb, name):
    old, (source, label, document) = stored(nb, name, "old.json"), TRAINED[name]
    nb("train", SAMPLES / source, "-m", "new.json")
    nb("merge", "old.json", "new.json")
    merged = nb.model()
    assert merged["views"].keys() == nb.model("new.json")["views"].keys() < old["views"].keys()
    assert size_of(merged) == 2 * size_of(old)
    (result,) = nb.json("classify", stdin=EXPECTED[name]["stdin"])
    assert result["probabilities"] == pytest.approx(EXPECTED[name]["probabilities"], abs=0.25)
    nb("learn", label, stdin=document)
    nb("forget", stdin=document)
    assert counts_of(nb.model()) == counts_of(merged)
