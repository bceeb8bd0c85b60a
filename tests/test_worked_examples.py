"""Textbook examples that can be checked by hand."""

import re
from math import exp, log

import pytest
from conftest import SAMPLES
from pytest import approx

QUERY = SAMPLES / "three-query.txt"


def test_three_documents(nb):
    assert "textbook multinomial" in nb("train", SAMPLES / "three").err
    (result,) = nb.json("classify", QUERY)
    assert result["log_scores"] == approx({"spam": -7.62949, "ham": -6.90600}, abs=5e-6)
    assert result["probabilities"]["spam"] == approx(0.32663, abs=5e-6)
    assert (result["label"], result["confident"]) == ("ham", False)
    assert nb("classify", stdin=QUERY.read_bytes()).out.splitlines() == [
        "unsure: ham at 67.3% is below the 80% threshold",
        "",
        "class  log score  probability",
        "ham      -6.9060        67.3%",
        "spam     -7.6295        32.7%",
    ]


def test_the_model_remembers_to_ignore_unknown_words(nb):
    nb("train", SAMPLES / "three", "--unknown", "ignore")
    (result,) = nb.json("classify", QUERY)
    assert result["probabilities"]["spam"] == approx(0.38170, abs=5e-6)


def test_games(nb):
    games = "train", SAMPLES / "games.csv", "--label", "played", "--alpha", 0
    nb(*games)
    (result,) = nb.json("classify", "--set", "weather=sunny")
    assert result["probabilities"]["yes"] == approx(0.6)

    nb(*games, "--prior", "uniform")
    question = "explain", "--set", "weather=sunny", "--set", "Field=good"
    (explanation,) = nb.json(*question)
    assert exp(explanation["log_odds"]) == approx(1.1574, abs=5e-5)
    weights = {part["feature"]: part["weight"] for part in explanation["contributions"]}
    assert weights == approx({"weather": log(3 / 9 / 0.4), "field": log(5 / 9 / 0.4)})
    assert re.search(r"(?s)field +good +\+0.3285.*weather +sunny.*0.1462", nb(*question).out)


@pytest.mark.parametrize("marks", [",.", ";,"], ids=["commas", "semicolons"])
def test_people(nb, marks):
    def typed(table):
        return table.translate(str.maketrans(",.", marks))

    nb.write("people.csv", typed((SAMPLES / "people.csv").read_text()))
    nb.write("query.csv", typed("foot,weight,height\n8,130,6.0\n"))
    nb("train", "people.csv", "--label", "sex")
    row = "--set", "height=6", "--set", "weight=130", "--set", "foot=8"
    for (result,) in nb.json("classify", "query.csv"), nb.json("classify", *row):
        densities = {label: exp(score) for label, score in result["log_scores"].items()}
        assert densities == approx({"male": 6.19707e-9, "female": 5.37791e-4}, rel=2e-6)
