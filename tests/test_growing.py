"""A model stays whole, and calibrated, however it came by its documents."""

import random

import numpy as np
import pytest
from conftest import made_up
from support import counts_of, made_up_rows, saved

import nbcli
from nbcli.methods.blend.calibration import Calibration


def grown(tmp_path, pairs, **settings):
    with nbcli.editing(tmp_path / "model.json", nbcli.Settings(**settings)) as model:
        model.update(pairs)
    return model


def texts_of(pairs, label):
    return [text for own, text in pairs if own == label]


def log_loss(model, pairs):
    results = model.classify_many([document for _, document in pairs])
    truth = [model.labels.index(label) for label, _ in pairs]
    return -np.log(results.probabilities[np.arange(len(pairs)), truth]).mean()


def test_a_thousand_calls_of_learn_can_be_saved():
    model = nbcli.train([("ham", "lunch"), ("spam", "pills")], "multinomial")
    for number in range(1000):
        model.learn("ham", f"word{number}")
    assert counts_of(model)["vocabulary_size"] == 1002


@pytest.mark.parametrize("old, new", [("rare", "rare rare"), ("rare rare rare", "rare")])
def test_forgetting_from_a_pruned_model_leaves_no_half_counted_word(old, new):
    model = nbcli.train([("ham", f"a {old}"), ("ham", "a b"), ("spam", "a b c")], "multinomial")
    model.prune(2)
    model.learn("ham", [f"{new} a", f"{new} b"][: 1 + (new == "rare")])
    model.forget(f"a {old}")
    assert all(word.word in "ab" for word in model.info().classes["ham"].telling)
    model.prune(1)
    assert counts_of(model)["vocabulary_size"] == 1


@pytest.mark.parametrize("density", ["auto", "kde"])
def test_a_table_model_started_by_update_has_the_densities_of_a_trained_one(tmp_path, density):
    rows = made_up_rows(100)
    expected = nbcli.train(rows, density=density).info().densities
    assert grown(tmp_path, rows, density=density).info().densities == expected != {}


def test_a_model_that_has_forgotten_everything_takes_other_columns():
    rows = made_up_rows(60)
    model = nbcli.train(rows)
    model.forget([row for _, row in rows])
    others = [(label, {"shade": row["colour"]}) for label, row in rows]
    model.update(others)
    assert counts_of(model) == counts_of(nbcli.train(others))


def test_the_blend_is_not_fitted_on_a_sample_of_nearly_one_class(tmp_path):
    pairs = made_up(600, own_share=0.05)
    model = grown(tmp_path, [pair for pair in pairs[2:] if pair[0] == "ham"])
    model.learn("spam", texts_of(pairs[2:], "spam"))
    model.learn(*pairs[0])
    assert (model.data.blend.factors, model.data.blend.fitted_at) == ({}, 0)


def test_learning_class_by_class_keeps_the_calibration():
    pairs, unseen = made_up(1200, own_share=0.04), made_up(500, seed=1, own_share=0.04)
    model = nbcli.train(pairs[:600])
    for label in model.labels:
        model.learn(label, texts_of(pairs[600:], label))
    assert log_loss(model, unseen) < 1.15 * log_loss(nbcli.train(pairs), unseen)


def test_a_model_that_has_forgotten_most_drops_its_fit():
    pairs = made_up(400)
    model = nbcli.train(pairs)
    model.forget([text for _, text in pairs[40:]])
    assert model.data.blend == Calibration()


def test_merging_averages_the_fits_whatever_the_spelling_of_the_classes():
    first = nbcli.train(made_up(200))
    second = nbcli.train((label.title(), text) for label, text in made_up(200, seed=1))
    blend = nbcli.merge([first, second]).model.data.blend
    biases = first.data.blend.biases["ham"], second.data.blend.biases["Ham"]
    assert blend.biases["ham"] == pytest.approx(np.mean(biases))
    assert blend.floors["ham"] > 0


def noisy_colours(count, seed):
    chance = random.Random(seed)
    colours = chance.choices(["red", "green"], k=count)
    return [(str((c == "red") == (chance.random() < 0.9)), {"colour": c}) for c in colours]


def test_equal_rows_of_categories_are_held_out_one_by_one():
    model = nbcli.train(noisy_colours(1000, 0))
    assert model.info().estimate[:2] == (1000, pytest.approx(0.9, abs=0.03))
    assert model.classify({"colour": "red"}).probability == pytest.approx(0.9, abs=0.03)


def test_the_order_of_equal_rows_makes_no_difference():
    rows = noisy_colours(300, 0)
    assert saved(nbcli.train(rows)) == saved(nbcli.train(rows[::-1]))
