"""The scikit-learn estimator, used as scikit-learn's own are."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import made_up
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from support import counts_of, made_up_rows

import nbcli
from nbcli.sklearn import NaiveBayesClassifier

LABELS, TEXTS = map(list, zip(*made_up(120, "abc", own_share=0.5), strict=True))
FRAME = pd.DataFrame([{"team": label, **row} for label, row in made_up_rows(150)])
X, Y = FRAME.drop(columns="team"), FRAME["team"]


def test_in_cross_validation_and_a_grid_search_with_two_jobs():
    assert cross_val_score(NaiveBayesClassifier(), X, Y, cv=3, n_jobs=2).min() > 0.85
    columns = ColumnTransformer([("n", StandardScaler(), ["size"])], remainder="passthrough")
    pipeline = make_pipeline(columns, NaiveBayesClassifier())
    grid = {"naivebayesclassifier__method": ["auto", "multinomial"]}
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=2, n_jobs=2, error_score="raise")
    assert search.fit(X, Y).best_score_ > 0.9
    assert (pickle.loads(pickle.dumps(search)).predict(X) == search.predict(X)).all()


def test_the_textbook_method_is_scikit_learns():
    ours = NaiveBayesClassifier("multinomial", unknown="ignore").fit(TEXTS[:90], LABELS[:90])
    theirs = make_pipeline(CountVectorizer(), MultinomialNB()).fit(TEXTS[:90], LABELS[:90])
    asked = [*TEXTS[90:], TEXTS[0] * 400]
    np.testing.assert_allclose(ours.predict_proba(asked), theirs.predict_proba(asked), atol=1e-9)
    logs = ours.predict_log_proba(asked[:-1])
    np.testing.assert_allclose(logs, theirs.predict_log_proba(asked[:-1]), atol=1e-9)
    assert np.isfinite(ours.predict_log_proba(asked)).all()


@pytest.mark.parametrize(
    "values", [(2, 10, -1), (2.0, 10.0, 1.0), (True, False, False), ("NA", "b, C", "b")], ids=str
)
@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series])
def test_labels_come_back_in_their_own_type_and_order(values, column):
    y = [values["abc".index(label)] for label in LABELS]
    fitted = NaiveBayesClassifier().fit(column(TEXTS), column(y))
    assert fitted.classes_.tolist() == sorted(set(values))
    assert type(fitted.predict(TEXTS).tolist()[0]) is type(y[0])
    assert fitted.score(column(TEXTS), y) > 0.95


def test_rows_without_a_label_are_left_out():
    y = pd.Series([None, *map("abc".index, LABELS[1:])], dtype="Int64")
    fitted = NaiveBayesClassifier().fit(pd.DataFrame({"text": TEXTS}), y)
    assert fitted.classes_.tolist() == [0, 1, 2] and fitted.classes_.dtype.kind == "i"
    assert fitted.model_.data.counts.size == 119


def test_partial_fit_counts_every_row_that_it_is_given():
    x, y = X[["colour"]][:60], Y[:60]
    grown = NaiveBayesClassifier().partial_fit(x[:1], y[:1], classes=["ham", "other", "spam"])
    assert grown.predict_proba(x[:1]).tolist() == [[1, 0, 0]]
    for start in range(1, 60, 20):
        grown.partial_fit(x[start : start + 20], y[start : start + 20])
    assert counts_of(grown.model_) == counts_of(clone(grown).fit(x, y).model_)
    with pytest.raises(ValueError, match="'new', which is not among the classes"):
        grown.partial_fit(x[:1], ["new"])


TAGS = [sorted({LABELS[n], LABELS[n * n % 119]}) for n in range(120)]
TAGGED = [f"{TEXTS[n]} {TEXTS[n * n % 119]}" for n in range(120)]
MARKS = MultiLabelBinarizer().fit_transform(TAGS)


@pytest.mark.parametrize(
    "y",
    [
        TAGS,
        list(map(set, TAGS)),
        pd.Series(TAGS),
        MARKS,
        MARKS.tolist(),
        pd.DataFrame(MARKS.astype(bool), columns=list("abc")),
        pl.DataFrame(MARKS, schema=list("abc")),
    ],
    ids=["lists", "sets", "series", "matrix", "nested", "pandas", "polars"],
)
def test_several_labels_come_back_as_they_were_given(y):
    fitted = NaiveBayesClassifier().fit(TAGGED, y)
    found = fitted.predict(TAGGED)
    assert ((fitted.predict_proba(TAGGED) > 0.5) == MARKS).mean() > 0.95
    if isinstance(found, list):
        assert sum(a == b for a, b in zip(found, y, strict=True)) > 105
    else:
        assert type(found) is (np.ndarray if isinstance(y, list) else type(y))
        assert np.asarray(found).dtype == np.asarray(y).dtype
        assert (np.asarray(found) == MARKS).mean() > 0.95


def test_several_labels_in_cross_validation():
    assert (
        cross_val_score(NaiveBayesClassifier(), TAGGED, MARKS, scoring="f1_micro", cv=2).min() > 0.8
    )


def fit(x=TEXTS, y=LABELS, **chosen):
    return NaiveBayesClassifier(**chosen).fit(x, y)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: NaiveBayesClassifier().predict(TEXTS), NotFittedError, "not fitted"),
        (lambda: fit(TEXTS[1:]), ValueError, "inconsistent numbers"),
        (lambda: fit(y=np.linspace(0, 1, 120)), ValueError, "continuous"),
        (lambda: fit(y=["Spam", "spam"] * 60), ValueError, "'spam'"),
        (lambda: fit(y=["a", None] * 60), ValueError, "one class"),
        (lambda: fit(np.arange(120.0)), ValueError, "Reshape"),
        (lambda: fit(y=MARKS * 2), ValueError, "0 and 1"),
        (lambda: fit(CountVectorizer().fit_transform(TEXTS)), TypeError, "no vectorizer"),
        (lambda: fit().predict("one text"), ValueError, "a list"),
        (lambda: fit(X, Y).predict(X.to_numpy()), ValueError, "no column names"),
        (lambda: fit(X.to_numpy(), Y).predict(FRAME.to_numpy()), ValueError, "4 features"),
        (lambda: fit(X, Y).predict(X["text"]), ValueError, "columns"),
        (lambda: fit(alpha=-1), nbcli.InputError, "alpha"),
        (lambda: NaiveBayesClassifier("hybrid").partial_fit(X, Y), nbcli.ModelError, "use fit"),
    ],
)
def test_what_is_odd_fails_loudly(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_without_the_extra_the_install_command_is_given():
    code = "import sys; sys.modules['sklearn'] = None; import nbcli.sklearn"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'nb-bayes[sklearn]'" in run.stderr


def test_texts_and_labels_may_be_iterators():
    fitted = NaiveBayesClassifier().fit(iter(["cheap pills", "lunch"]), iter(["spam", "ham"]))
    assert fitted.predict(["pills"]).tolist() == ["spam"]
