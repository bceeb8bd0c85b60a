"""What the blend adds to plain counts: honest probabilities, hard documents and a floor."""

import random

import numpy as np
import pytest
from conftest import made_up
from support import counts_of, saved

import nbcli
from nbcli.arrays import KEY, softmax
from nbcli.counts.table import Table
from nbcli.features.keys import with_slots
from nbcli.methods.blend.calibration import Calibration
from nbcli.training.blend.fitting import fit_blend

LABELS = ("ham", "news", "spam")


@pytest.mark.parametrize("size", [100, 1500])
def test_probabilities_mean_what_they_say(size):
    model = nbcli.train(made_up(size, LABELS, own_share=0.08))
    evaluation = model.evaluate(made_up(3000, LABELS, seed=1, own_share=0.08))
    assert 0.5 < evaluation.accuracy < 0.95
    assert evaluation.calibration_error < (0.1 if size < 1000 else 0.03)


def test_random_labels_give_no_verdicts_and_no_boast():
    model = nbcli.train(made_up(400, own_share=0))
    assert model.info().estimate.accuracy < 0.6
    results = model.classify_many(text for _, text in made_up(500, seed=1, own_share=0))
    assert results.confident.mean() < 0.02


def test_text_of_known_words_in_a_foreign_setting_is_unsure():
    model = nbcli.train(pairs := made_up(600))
    known = " ".join(word for word in pairs[1][1].split() if word.startswith("spam"))
    assert model.classify(pairs[1][1]).verdict == "spam"
    result = model.classify(f"{known} " + " ".join(f"foreign{c}" for c in "abcdefghijklmnopqrst"))
    assert (result.verdict, result.reason) == ("unsure", "the text is unlike anything in training")


@pytest.fixture
def with_hard():
    model = nbcli.train(pairs := made_up(1200, LABELS, own_share=0.2))
    assert 0 < model.data.counts.hard.size < len(pairs) / 2
    return model, pairs


def test_hard_documents_are_learned_and_forgotten_exactly(with_hard):
    model, _ = with_hard
    before, marked = counts_of(model), model.data.counts.hard.size
    wrong = [text for _, text in made_up(20, ["ham"], seed=5)]
    model.learn("spam", wrong)
    assert model.data.counts.hard.size > marked
    model.learn("news", wrong)
    model.forget(wrong)
    assert counts_of(model) == before
    assert model.data.counts.hard.size == marked


def test_forgetting_everything_leaves_no_count(with_hard):
    model, pairs = with_hard
    merged = nbcli.merge([model, model]).model
    merged.forget(text for _, text in pairs)
    counts = merged.data.counts
    assert len(counts.features.table) == counts.hard.size == counts.ledger.size == 0
    assert b'"classes": {}' in saved(merged)


def test_an_explanation_with_hard_views_closes(with_hard):
    model, pairs = with_hard
    found = model.explain(pairs[0][1])
    assert any("hard_words" in part.views for part in found.contributions)
    assert found.bias + sum(c.weight for c in found.contributions) == pytest.approx(found.log_odds)


def test_a_model_taught_only_its_mistakes_stays_sane():
    model = nbcli.train(made_up(12, own_share=0.15))
    for label, text in made_up(600, seed=1, own_share=0.15):
        if model.classify(text).label != label:
            model.learn(label, text)
    assert model.evaluate(made_up(400, seed=2, own_share=0.15)).accuracy > 0.8


@pytest.mark.parametrize("classes", [1, 3, 200, 10_000])
def test_tables_add_and_find_as_dictionaries_do(classes):
    chance = np.random.default_rng(classes)
    keys = chance.integers(0, 2**64, 30_000, np.uint64) & KEY
    parts, expected = [], {}
    for _ in range(3):
        cells = with_slots(
            chance.choice(keys[:20_000], 15_000), chance.integers(0, classes, 15_000)
        )
        values = (2 ** chance.integers(0, 18, len(cells))).astype(np.uint32)
        parts.append(Table(cells, values))
        for cell, value in zip(cells.tolist(), values.tolist(), strict=True):
            expected[cell] = expected.get(cell, 0) + value
    table = Table.total(parts)
    assert list(zip(table.cells.tolist(), table.values.tolist(), strict=True)) == sorted(
        expected.items()
    )

    keys.sort()
    owners = table.cells & KEY
    sizes = owners.searchsorted(keys, "right") - owners.searchsorted(keys)
    few = sorted(random.Random(0).sample(range(len(keys)), 500))
    for chosen in slice(None), few:  # by the directory, and by binary search
        starts, lengths = table.find(keys[chosen])
        assert (starts == owners.searchsorted(keys[chosen])).all()
        assert (lengths == sizes[chosen]).all()


def test_a_member_that_few_documents_have_cannot_upset_the_fit():
    model = nbcli.train(made_up(1500, LABELS, own_share=0.08))
    sample, counts = model.data.sample(), model.data.counts
    rare = np.zeros((sample.size, len(LABELS), 6))
    rare[:3] = np.random.default_rng(0).normal(0, 50, rare[:3].shape)
    plain = fit_blend(sample, counts, Calibration()).blend
    upset = fit_blend(
        sample._replace(scores={**sample.scores, "route": rare}), counts, Calibration()
    ).blend
    chances = [softmax(blend.scores(sample, counts.labels)) for blend in (plain, upset)]
    assert np.abs(chances[0] - chances[1]).mean() < 0.05
