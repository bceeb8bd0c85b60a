"""The named methods give scikit-learn's numbers, and the default copes with awkward corpora."""

import numpy as np
import pytest
from conftest import made_up
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from support import FOREIGN, labelled_lines

import nbcli
from nbcli.methods import METHODS
from nbcli.tokenizer import words

LABELS = ("a", "b", "a", "c", "a", "b")  # uneven, so that the prior matters
TRAINING = made_up(120, LABELS, own_share=0.1)
QUERIES = [text for _, text in made_up(40, LABELS, 1, 0.1)] + ["", FOREIGN, "Oca, OCA! ода 中文"]
ORACLES = {"multinomial": MultinomialNB, "bernoulli": BernoulliNB, "complement": ComplementNB}


def oracle(*steps):
    labels, texts = zip(*TRAINING, strict=True)
    pipeline = make_pipeline(CountVectorizer(analyzer=words), *steps).fit(texts, labels)
    return pipeline.predict_proba(QUERIES)


@pytest.mark.parametrize("alpha", [1, 0.3, 0.001, 5])
@pytest.mark.parametrize(
    ("method", "prior"),
    [
        *((m, p) for m in ("multinomial", "bernoulli") for p in (None, "empirical", "uniform")),
        ("complement", None),
        ("complement", "uniform"),
    ],
)
def test_textbook_methods_agree_with_scikit_learn(method, prior, alpha):
    unknown = {"unknown": "ignore"} if method == "multinomial" else {}
    model = nbcli.train(TRAINING, method, alpha=alpha, prior=prior, **unknown)
    expected = oracle(ORACLES[method](alpha=alpha, fit_prior=prior != "uniform"))
    assert np.abs(model.classify_many(QUERIES).probabilities - expected).max() < 1e-9


def test_complement_takes_a_prior_on_request():
    expected = oracle(ComplementNB()) * [3, 2, 1]
    found = nbcli.train(TRAINING, "complement", prior="empirical").classify_many(QUERIES)
    assert np.abs(found.probabilities - expected / expected.sum(axis=1)[:, None]).max() < 1e-9


@pytest.mark.parametrize("method", ORACLES)
def test_the_command_remembers_its_method(nb, method):
    options = "--method", method, "--alpha", 0.5, "--prior", "uniform", "--unknown", "ignore"
    nb("train", "--lines", "-", *options, stdin=labelled_lines(TRAINING))
    results = nb.json("classify", "--lines", stdin="\n".join(QUERIES))
    found = [[result["probabilities"][label] for label in "abc"] for result in results]
    assert np.abs(found - oracle(ORACLES[method](alpha=0.5, fit_prior=False))).max() < 1e-9


@pytest.mark.parametrize("alpha", [1, 0.1])
def test_tfidf_agrees_with_scikit_learn(alpha):
    expected = oracle(TfidfTransformer(sublinear_tf=True), ComplementNB(alpha=alpha, norm=True))
    found = nbcli.train(TRAINING, "tfidf", alpha=alpha).classify_many(QUERIES).log_scores

    def proportions(logs):
        gaps = logs.max(axis=1, keepdims=True) - logs
        return gaps / (gaps.sum(axis=1, keepdims=True) + 1e-300)

    assert np.abs(proportions(found) - proportions(np.log(expected))).max() < 1e-5


@pytest.mark.parametrize("size", [100, 1500])
def test_tfidf_gives_verdicts_that_hold(size):
    model = nbcli.train(made_up(size, own_share=0.15), "tfidf")
    labels, texts = zip(*made_up(1000, seed=1, own_share=0.15), strict=True)
    results = model.classify_many(texts)
    assert results.confident.mean() > (0.7 if size > 100 else 0.3)
    assert (np.array(results.verdicts) == labels)[results.confident].mean() > 0.8


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::nbcli.errors.SettingWarning")
@pytest.mark.parametrize("unknown", ["count", "ignore"])
@pytest.mark.parametrize("size", [4, 120])
@pytest.mark.parametrize("method", METHODS)
def test_alpha_zero_never_gives_nan(method, size, unknown):
    model = nbcli.train([*TRAINING[:size], ("wordless", "")], method, alpha=0, unknown=unknown)
    results = model.classify_many([*QUERIES, TRAINING[0][1]])
    assert not (np.isnan(results.log_scores) | np.isposinf(results.log_scores)).any()
    assert np.allclose(results.probabilities.sum(axis=1), 1)
    for query in QUERIES[-5:]:
        explanation = model.explain(query)
        weights = [part.weight for part in explanation.contributions]
        assert not np.isnan([explanation.log_odds, explanation.bias, *weights]).any()


def test_a_document_that_every_class_rules_out_is_unsure(nb):
    nb("train", nb.corpus([("spam", "cheap pills"), ("ham", "lunch")]), "--alpha", 0)
    one, both = nb.json("classify", "--lines", stdin="cheap\ncheap lunch\n")
    assert (one["log_scores"]["ham"], one["probability"], one["confident"]) == (None, 1, True)
    assert (both["log_scores"], both["confident"]) == ({"ham": None, "spam": None}, False)


def test_a_row_that_every_class_rules_out_is_unsure(nb):
    nb.write("rows.csv", "label,x,y\n" + "a,red,round\nb,blue,square\n" * 3)
    nb("train", "rows.csv", "--alpha", 0)
    for command in "classify", "explain":
        text = nb(command, "--set", "x=red", "--set", "y=square").out
        assert text.startswith("unsure") and "nan" not in text.lower()


@pytest.mark.parametrize("method", METHODS)
def test_nothing_known_is_unsure_whatever_the_prior(method):
    model = nbcli.train(made_up(100, ["ham"] * 49 + ["spam"]), method)
    for result in model.classify_many(["", " \n", FOREIGN], threshold=0):
        assert result.verdict == "unsure" and "known" in result.reason


@pytest.mark.parametrize("method", ["auto", "complement", "hybrid"])
def test_a_small_class_is_still_recognised(method):
    model = nbcli.train(made_up(68, ["rare"]) + made_up(2073, ["usual"]), method)
    for label in "rare", "usual":
        results = model.classify_many([text for _, text in made_up(200, [label], seed=1)])
        assert sum(result.label == label for result in results) > 160


@pytest.mark.parametrize("copies", [1, 3])
def test_classes_of_one_document_each(copies):
    pairs = [(f"c{number}", f"about topic{number} and group{number % 3}") for number in range(12)]
    results = nbcli.train(pairs * copies).classify_many([text for _, text in pairs])
    assert [result.label for result in results] == [label for label, _ in pairs]


def test_the_defaults_probabilities_mean_what_they_say():
    model = nbcli.train(made_up(2000, own_share=0.08))
    labels, texts = zip(*made_up(3000, seed=1, own_share=0.08), strict=True)
    results = model.classify_many(texts)
    right = np.array([result.label for result in results]) == labels
    assert abs(results.probability.mean() - right.mean()) < 0.04
    assert right[results.confident].mean() > 0.85


def test_text_unlike_any_in_training_is_unsure():
    text = "spamca " + " ".join(f"x{a}{b}z" for a in "aeiou" for b in "pqrstvw")
    result = nbcli.train(made_up(500)).classify(text, threshold=0)
    assert result.verdict == "unsure" and "unlike" in result.reason
