"""Stored models that every later release must open. Never regenerate these files."""

import json

import pytest
from conftest import ROOT, SAMPLES

MODELS = ROOT / "tests/models"
EXPECTED = json.loads((MODELS / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_model_opens_whole_and_scores_as_it_did(nb, name):
    nb.write("nb-model.json", (MODELS / name).read_bytes())
    expected = EXPECTED[name]
    (info,) = nb.json("info")
    assert {label: c["documents"] for label, c in info["classes"].items()} == expected["documents"]
    (result,) = nb.json("classify", *expected["arguments"], stdin=expected["stdin"])
    assert result["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-9)


def test_a_stored_model_still_knows_its_documents(nb):
    nb.write("nb-model.json", (MODELS / "version-1-mail.json").read_bytes())
    nb("forget", SAMPLES / "mail/spam")
    left = nb.model()
    assert list(left["classes"]) == list(left["words"]) == ["ham"]
    assert all(len(view["totals"]) == 1 for view in left["views"].values())
