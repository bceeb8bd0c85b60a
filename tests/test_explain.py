"""An explanation accounts for the whole verdict."""

import random
import re
import tracemalloc

import pytest
from conftest import SAMPLES, made_up
from pytest import approx
from support import FOREIGN, made_up_rows, with_model

import nbcli
from nbcli.methods import DENSITIES, METHODS

LABELS = ("ham", "spam", "news")


def assert_closes(explanation, result):
    total = explanation.bias + sum(part.weight for part in explanation.contributions)
    scores = result.log_scores
    assert total == approx(explanation.log_odds, abs=1e-6)
    assert total == approx(scores[result.label] - scores[explanation.against], abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_the_sum_closes_for_text_and_mail(method):
    model = nbcli.train(nbcli.read(SAMPLES / "mail", labelled=True), method)
    messages = [path.read_bytes() for path in (SAMPLES / "inbox").iterdir()]
    for document in *messages, "", FOREIGN, "!!!", "ＦＲＥＥ fr\u200bee Straße 中文 😀 " * 80:
        assert_closes(model.explain(document), model.classify(document))


@pytest.mark.parametrize("density", DENSITIES)
@pytest.mark.parametrize("size", [30, 200])
def test_the_sum_closes_for_rows(size, density):
    model = nbcli.train(made_up_rows(size), density=density)
    for _, row in [*made_up_rows(10, seed=1), (None, {"size": 1e6, "colour": "pink"})]:
        explanation = model.explain(row)
        assert_closes(explanation, model.classify(row))
        by_column = explanation.bias + sum(explanation.columns.values())
        assert by_column == approx(explanation.log_odds, abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_removing_the_flip_words_flips_the_verdict(method):
    model = nbcli.train(made_up(150, LABELS), method)
    texts = [text for _, text in made_up(15, LABELS, seed=1)]
    flippable = [found for found in map(model.explain, texts) if found.flip]
    assert len(flippable) > 7
    for explanation in flippable:
        rest = " ".join(word for word in explanation.text.split() if word not in explanation.flip)
        assert model.classify(rest).label != explanation.result.label


def test_json_compares_with_the_runner_up_or_the_class_named(nb):
    with_model(nb, "tickets.csv")
    text = "REFUND my Invoice, the parcel is late"
    (usual,) = nb.json("explain", stdin=text)
    scores = usual["log_scores"]
    best, second, _, last = sorted(scores, key=scores.get, reverse=True)
    (named,) = nb.json("explain", "--against", last, stdin=text)
    for found, against in (usual, second), (named, last):
        weights = {part["feature"]: part["weight"] for part in found["contributions"]}
        assert found["against"] == against and {"REFUND", "Invoice"} < weights.keys()
        assert found["log_odds"] == approx(scores[best] - scores[against])
        assert found["log_odds"] == approx(found["bias"] + sum(weights.values()))
    assert "'billing'" in nb.refuses("explain", "--against", "biling", stdin=text)


@pytest.mark.parametrize("top", [0, 3])
def test_the_rows_shown_add_up(nb, top):
    with_model(nb)
    text = nb("explain", SAMPLES / "inbox/bike-sale.eml", "--top", top).out
    *rows, total = map(float, re.findall(r"(?m) ([-+]\d+\.\d{4})$", text))
    assert len(rows) == 2 * top + 2
    assert sum(rows) == approx(total, abs=1e-3)


def test_words_come_with_their_counts(nb):
    with_model(nb, "three")
    text = nb("explain", SAMPLES / "three-query.txt").out
    assert re.search(r"треба +1 +0 ", text) and re.search(r"купити +1 +1 ", text)


def test_spans_point_into_the_text_as_it_was_written():
    chance = random.Random(0)
    words = [
        "ﬁne",
        "Straße",
        "fr\u200bee",
        "cafe\u0301",
        "ＦＵＬＬ",
        "\u1112\u1161\u11ab",
        "plain",
        "мій",
    ]
    model = nbcli.train([("a", "x y"), ("b", "z")], "multinomial")
    for _ in range(50):
        chosen = chance.choices(words, k=8)
        text = "".join(
            word + chance.choice([" ", "… ", " !\u200b\u200b ", "\n"]) for word in chosen
        )
        parts = (part for part in model.explain(text).contributions if part.kind == "word")
        spans = sorted(span for part in parts for span in part.spans.tolist())
        assert [text[start:end] for start, end in spans] == chosen


def test_the_sentence_on_flipping_stays_short(nb):
    words = [f"word{letter}" for letter in "abcdefghijkl"]
    nbcli.train([("a", " ".join(words)), ("b", "x y z " * 4)]).save(nb.folder / "nb-model.json")
    text = " ".join([*words, "x"])
    assert len(nb.json("explain", stdin=text)[0]["flip"]) == 10
    assert re.search(r"Without (word., ){3}word. and 6 more words", nb("explain", stdin=text).out)


@pytest.mark.parametrize("ending", ["", " ﬁn"])
def test_a_long_text_takes_at_most_twice_the_memory_of_classifying_it(ending):
    model = nbcli.train(made_up(100))
    text = "\n".join(text for _, text in made_up(1000, seed=1)) * 25 + ending

    def peak(ask):
        ask("so that modules are loaded" + ending)
        tracemalloc.start()
        try:
            ask(text)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(model.explain) < 2 * peak(model.classify)
