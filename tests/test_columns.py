import json
import math
import statistics
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.naive_bayes import CategoricalNB

from nbcli.counts.columns import Columns
from nbcli.counts.numbers import MAX_CELLS
from nbcli.documents import Categories, Schema
from nbcli.methods import DENSITIES
from nbcli.methods.densities import ColumnScorer
from nbcli.readers import ReadOptions
from nbcli.readers.streams import Input
from nbcli.readers.tables import batch_of_rows, open_table

SAMPLES = Path(__file__).parent.parent / "sample_data"
NUMBER = Schema(number=("x",))
MIXED = Schema(category=("c",), number=("x",))
NAMES = ["a", "b", "c"]


def example_scores(file, label, names, alpha, row):
    with Input(str(SAMPLES / file)) as source:
        options = ReadOptions(labelled=True, columns=Schema(label))
        table = open_table(source, options, None, None)
        (batch,) = [parcel.open() for parcel in table.parcels()]
    classes = np.array([names.index(name) for name in batch.labels])
    columns = Columns.of(batch.numbers(), batch.categories(), classes)
    asked = batch_of_rows([row], table.schema)
    scorer = ColumnScorer(columns, len(names), alpha, {})
    return scorer.log_likelihoods(asked.numbers(), asked.categories())[0][0].sum(axis=0)


def counted(values, classes):
    return Columns.of({"x": np.array(values, float)}, {}, np.array(classes, np.intp))


def scores_of(columns, values, density, class_count=2, alpha=1.0):
    scorer = ColumnScorer(columns, class_count, alpha, {"x": density})
    scores, known = scorer.log_likelihoods({"x": np.array(values, float)}, {})
    return scores[:, 0], known[:, 0]


def random_rows(seed, rows):
    """A function that counts any of the rows."""
    random = np.random.default_rng(seed)
    values = random.standard_cauchy(rows) * 10.0 ** random.integers(-30, 30) + seed % 2 * 1e9
    values[random.random(rows) < 0.1] = np.nan
    codes, classes = random.integers(-1, 4, rows), random.integers(3, size=rows)
    return lambda at, mapping=(0, 1, 2): Columns.of(
        {"x": values[at]},
        {"c": Categories("wxyz", codes[at])},
        np.array(mapping)[classes[at]],
    )


def test_the_categorical_example():
    sunny = example_scores("games.csv", "played", ["yes", "no"], 0, {"weather": "sunny"})
    joint = np.exp(sunny) * [9, 5]
    assert joint[0] / joint.sum() == pytest.approx(0.60)
    row = {"weather": "sunny", "field": "good"}
    yes, no = example_scores("games.csv", "played", ["yes", "no"], 0, row)
    assert math.exp(yes - no) == pytest.approx(1.1574, abs=5e-5)


def test_the_gaussian_example():
    row = {"height": 6, "weight": 130, "foot": 8}
    scores = example_scores("people.csv", "sex", ["male", "female"], 1, row)
    assert np.exp(scores) / 2 == pytest.approx([6.19707e-9, 5.37791e-4], rel=1e-5)


def test_categories_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    codes, classes = random.integers(4, size=200), random.integers(3, size=200)
    columns = Columns.of({}, {"c": Categories("wxyz", codes)}, classes)
    asked = {"c": Categories([*"wxyz", "unseen"], np.array([0, 1, 2, 3, 4, -1]))}
    scores, known = ColumnScorer(columns, 3, 0.5, {}).log_likelihoods({}, asked)
    oracle = CategoricalNB(alpha=0.5).fit(codes[:, None], classes)
    assert scores[:4, 0] == pytest.approx(oracle.feature_log_prob_[0].T)
    assert not scores[4:].any()
    assert known[:, 0].tolist() == [True] * 4 + [False] * 2


@pytest.mark.parametrize("centre", [0, -1e9, 1e15])
def test_gaussian_agrees_with_scipy_wherever_the_values_lie(centre):
    values = (centre + np.random.default_rng(0).normal(size=500)).tolist()
    scores, _ = scores_of(counted([*values, 1, 2], [0] * 500 + [1, 1]), values[:9], "gaussian")
    oracle = stats.norm(statistics.mean(values), statistics.stdev(values))
    assert scores[:, 0] == pytest.approx(oracle.logpdf(values[:9]), rel=1e-12)


@pytest.mark.parametrize("rows", [60, 20_000])
def test_kde_agrees_with_scipy(rows):
    values = np.random.default_rng(0).uniform(0, 10, rows)
    asked = np.linspace(0, 10, 30)
    scores, _ = scores_of(counted(values, [0] * rows), asked, "kde", class_count=1)
    oracle = stats.gaussian_kde(values, bw_method=0.9 * rows**-0.2)
    assert scores[:, 0] == pytest.approx(oracle.logpdf(asked), abs=0.02)


@pytest.mark.parametrize("density", ["kde", "bins"])
@pytest.mark.parametrize("shape", [lambda z: 1e9 + z, lambda z: np.exp(3 * z), lambda z: z - 2])
def test_outliers_and_heavy_tails_leave_the_histogram_useful(density, shape):
    random = np.random.default_rng(0)
    classes = random.integers(2, size=20_000)
    values = shape(random.normal(4 * classes))
    values[:3] = 1e300, -1e300, 0
    columns = counted(values[:10_000], classes[:10_000])
    assert len(columns.numbers["x"].histogram.cells) <= MAX_CELLS
    scores, _ = scores_of(columns, values[10_000:], density)
    assert (scores.argmax(axis=1) == classes[10_000:]).mean() > 0.94


@pytest.mark.parametrize("density", DENSITIES[1:])
@pytest.mark.parametrize(
    "values", [[1, 1, 2], [0, 5e-324, 1e-300], [-1.7e308, 1.7e308, 0], [1, np.nan, 2]]
)
def test_classes_with_one_value_or_none_stay_finite(density, values):
    scores, known = scores_of(counted(values, [0, 0, 1]), [1, 1e308, -3, np.nan], density, 3)
    assert np.isfinite(scores).all()
    assert not known[3] and not scores[3].any()


@pytest.mark.parametrize("density", DENSITIES[1:])
@pytest.mark.parametrize("value", [7, np.nan])
def test_a_constant_or_empty_column_gives_no_evidence(density, value):
    scores, known = scores_of(counted([value] * 3, [0, 0, 1]), [7, 8], density)
    assert not scores.any() and not known.any()


def test_no_smoothing_rules_a_class_out_without_nan():
    scores, _ = scores_of(counted([1, 1, 2, 2], [0, 0, 1, 1]), [1], "bins", 3, alpha=0)
    assert scores[0].tolist() == [0, -math.inf, math.log(0.5)]


@pytest.mark.parametrize("seed", range(6))
def test_order_and_batches_do_not_matter(seed):
    count = random_rows(seed, 5000)
    random = np.random.default_rng(seed)
    total = count(slice(0))
    for part in np.split(random.permutation(5000), np.sort(random.integers(5000, size=8))):
        total = total.changed(count(part), +1)
    assert json.dumps(total.to_json(NAMES)) == json.dumps(count(slice(None)).to_json(NAMES))


@pytest.mark.parametrize("seed", range(6))
def test_subtracting_restores_the_counts(seed):
    count = random_rows(seed, 900)
    columns = count(slice(None))
    columns = columns.changed(count(slice(300, None)), -1)
    assert columns.to_json(NAMES) == count(slice(300)).to_json(NAMES)
    columns = columns.changed(count(slice(None)), -1)
    assert columns.to_json(NAMES) == count(slice(0)).to_json(NAMES)


def test_subtracting_is_exact_on_a_grid_that_has_coarsened():
    count = random_rows(0, 9000)
    columns, kept = count(slice(None)), count(slice(500))
    columns = columns.changed(count(slice(500, None)), -1)
    assert columns.numbers["x"].by_class == kept.numbers["x"].by_class
    assert not len(columns.numbers["x"].histogram.plus(kept.numbers["x"].histogram, -1).cells)
    assert columns.numbers["x"].histogram.counts.sum() == kept.numbers["x"].pooled().rows


def test_relabelling_equals_counting_with_the_new_classes():
    count = random_rows(2, 3000)
    columns = count(slice(None))
    columns = columns.regrouped([2, 0, 2])
    assert columns.to_json(NAMES) == count(slice(None), [2, 0, 2]).to_json(NAMES)


@pytest.mark.parametrize("rows", [0, 50, 5000])
def test_json_round_trip_with_classes_in_another_order(rows):
    text = json.dumps(random_rows(4, rows)(slice(None)).to_json(NAMES))
    loaded = Columns.from_json(MIXED, json.loads(text), NAMES[::-1])
    assert json.dumps(loaded.to_json(NAMES[::-1])) == text


@pytest.mark.parametrize(
    "damage",
    [{"rows": -1}, {"sum": "1/0"}, {"sum": "1e999999999"}, {"cells": [None]}, {"counts": []}],
)
def test_damaged_json_is_refused(damage):
    data = counted([1], [0]).to_json(NAMES)
    data["number"]["x"]["classes"]["a"].update(damage)
    with pytest.raises((ArithmeticError, TypeError, ValueError)):
        Columns.from_json(NUMBER, data, NAMES)


def test_describe():
    categories = {"c": Categories(["red", "blue"], np.array([0, 0, 1]))}
    columns = Columns.of({"x": np.array([1.0, 2, 3])}, categories, np.zeros(3, np.intp))
    assert columns.describe(["a", "b"]) == [
        ("c", "category", {"a": "red 67%, blue 33%", "b": "no values"}),
        ("x", "number", {"a": "2 ± 1", "b": "no values"}),
    ]
