"""Textbook examples that can be checked by hand."""

import csv
import re
from math import exp, inf, log, sqrt, tau

import pytest
from conftest import ROOT, SAMPLES, made_up
from pytest import approx
from support import made_up_rows, with_model

import nbcli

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


def test_the_steps_of_the_examples(nb):
    def steps(*question):
        return " ".join(nb("explain", "--steps", *question).out.split())

    nb("train", SAMPLES / "three")
    text = steps(QUERY)
    assert "prior 2/3 0.666667 -0.40547 треба (0 + 1) / (6 + 1·8) = 1/14 0.0714286 -2.63906" in text
    assert "log score -6.90600" in text and "spam -7.62949 0.000485909 0.32663" in text

    nb("train", SAMPLES / "games.csv", "--label", "played", "--alpha", 0, "--force")
    text = steps("--set", "weather=sunny")
    assert "prior 9/14 0.642857 -0.44183 weather = sunny 3/9" in text and "0.60000" in text

    nb("train", SAMPLES / "people.csv", "--label", "sex", "--force")
    text = steps("--set", "height=6", "--set", "weight=130", "--set", "foot=8")
    assert "height = 6 mean 5.855, variance 0.03503333 1.57888" in text
    assert "6.19707e-09" in text and "0.000537791" in text


def by_hand(step):
    """The value that a student gets from the numbers in a step's formula."""
    numbers = [float(n) for n in re.findall(r"-?[\d.]+(?:e[-+]\d+)?", step.formula)]
    match numbers:
        case count, alpha, total, again, outcomes, above, below:
            assert (count + alpha, total + again * outcomes) == approx((above, below), rel=1e-5)
            return above / below
        case mean, variance if "mean" in step.formula:
            x = float(step.name.split(" = ")[1])
            return exp(-((x - mean) ** 2) / (2 * variance)) / sqrt(tau * variance)
        case above, below:
            return above / below if above else 0
    assert step.formula == "kernel density"
    return step.value


def assert_steps_give_the_result(model, document):
    result, working = model.classify(document), model.explain(document, steps=True).working
    scores = {}
    for label, steps in working.steps.items():
        counted = [step for step in steps if step.value is not None]
        assert [by_hand(step) for step in counted] == approx([s.value for s in counted], rel=1e-4)
        scores[label] = sum(s.times * log(s.value) if s.value else -inf for s in counted)
        assert scores[label] == approx(sum(step.log for step in steps))
    if not model.data.is_calibrated:
        assert scores == approx(result.log_scores, abs=1e-9)
    if (top := max(scores.values())) > -inf:
        powers = [exp(working.factor * (score - top)) for score in scores.values()]
        assert [p / sum(powers) for p in powers] == approx(list(result.probabilities.values()))


@pytest.mark.parametrize("method", ["multinomial", "bernoulli", "complement", "tfidf"])
def test_the_steps_of_a_text_come_to_the_scorers_result(method):
    labels = "ham", "spam", "news"
    model = nbcli.train(made_up(40, labels), method)
    texts = ["", "zzyzx", *(text for _, text in made_up(6, labels, seed=1))]
    changes = [{}, {"alpha": 0.3, "prior": "uniform"}, {"unknown": "ignore", "prior": "empirical"}]
    for changed in changes + [{"alpha": 0}] * (method in ("multinomial", "bernoulli")):
        for text in texts:
            assert_steps_give_the_result(model.with_settings(**changed), text)


@pytest.mark.parametrize("density", ["gaussian", "kde", "bins"])
def test_the_steps_of_a_row_come_to_the_scorers_result(density):
    model = nbcli.train(made_up_rows(80), "multinomial", density=density)
    for _, row in [*made_up_rows(10, seed=1), (None, {"colour": "pink"})]:
        assert_steps_give_the_result(model, row)


def test_steps_in_json_and_for_each_of_several_labels(nb):
    nb.write("tags.txt", "__label__bug __label__ui red button\n__label__bug crash\n__label__ui red")
    nb("train", "--lines", "tags.txt")
    found = nb.json("explain", "--steps", "-t", "50%", stdin="red button crash")
    assert sorted(one["for"] for one in found) == ["bug", "ui"]
    for one in found:
        own, other = (sum(s["log"] for s in one["steps"][one[c]]) for c in ("for", "against"))
        assert own - other == approx(one["log_scores"][one["for"]])


def test_a_blend_has_no_steps(nb):
    with_model(nb)
    assert "--method multinomial" in nb.refuses("explain", "--steps", stdin="free prize")


def test_the_classifier_of_the_manual_gets_nbs_own_scores(monkeypatch):
    page = (ROOT / "docs/how-it-works.md").read_text("utf-8")
    monkeypatch.chdir(ROOT)
    exec(page.split("```python\n")[1].split("```")[0], manual := {})
    with open(SAMPLES / "tickets.csv", newline="", encoding="utf-8") as file:
        pairs = [tuple(row) for row in csv.reader(file)][1:]
    theirs, ours = manual["train"](pairs[:60]), nbcli.train(pairs[:60], "multinomial")
    for _, text in pairs[60:]:
        scores, result = manual["log_scores"](theirs, text), ours.classify(text)
        assert scores == pytest.approx(result.log_scores, abs=1e-9)
        assert manual["softmax"](scores) == pytest.approx(result.probabilities)
        assert manual["verdict"](manual["softmax"](scores)) == result.verdict
