import csv
import io
import random
import re
import shlex

import numpy as np
import pytest
from conftest import made_up
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.metrics import precision_recall_curve
from support import labelled_lines

import nbcli

CLASSES = ("ham", "news", "spam")


def write_rows(nb, name, rows, header=("label", "text")):
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    nb.write(name, text.getvalue())
    return name


def trained(nb, *options, labels=CLASSES):
    """A model that makes a fair number of mistakes."""
    pairs = made_up(300, labels, own_share=0.1)
    nb("train", write_rows(nb, "train.csv", pairs), *options)
    return pairs


def test_figures_agree_with_scikit_learn_and_classify(nb):
    trained(nb)
    pairs = made_up(400, CLASSES, seed=1, own_share=0.1)
    write_rows(nb, "test.csv", pairs)
    (found,) = nb.json("eval", "test.csv", "-t", "70%", "-t", "spam=95%")
    results = nb.json("classify", "test.csv", "-t", "70%", "-t", "spam=95%")
    truth, best = [label for label, _ in pairs], [result["label"] for result in results]

    assert (found["documents"], found["held_out"]) == (400, 0)
    assert 0.5 < found["accuracy"] == pytest.approx(metrics.accuracy_score(truth, best))
    assert found["macro_f1"] == pytest.approx(metrics.f1_score(truth, best, average="macro"))
    expected = metrics.precision_recall_fscore_support(truth, best)
    for name, column in zip(("precision", "recall", "f1", "documents"), expected, strict=True):
        assert [found["classes"][label][name] for label in CLASSES] == pytest.approx(column)
    grid = [[found["confusion"][row].get(column, 0) for column in CLASSES] for row in CLASSES]
    assert grid == metrics.confusion_matrix(truth, best).tolist()

    gaps, wrong = [0.0] * 10, []
    for label, result in zip(truth, results, strict=True):
        chance = result["probability"]
        gaps[min(int(chance * 10), 9)] += (label == result["label"]) - chance
        wrong += [result] * (label != result["label"])
    assert found["calibration_error"] == pytest.approx(sum(map(abs, gaps)) / 400)
    assert found["verdicts"]["verdicts"] == sum(result["confident"] for result in results)
    assert found["verdicts"]["wrong"] == sum(result["confident"] for result in wrong)
    wrong.sort(key=lambda result: -result["probability"])
    assert [m["source"] for m in found["mistakes"]] == [result["source"] for result in wrong[:10]]

    text, worst = nb("eval", "test.csv").out, f"test.csv row {wrong[0]['row_number']} "
    for part in f"{found['accuracy']:.1%}", "Confusion", "Reliability", worst:
        assert part in text
    assert nb("eval", "-q", "test.csv").out == ""


@pytest.mark.parametrize("method", ["auto", "multinomial", "bernoulli"])
def test_memorised_noise_scores_as_noise(nb, method):
    pairs = made_up(200, own_share=0)
    write_rows(nb, "noise.csv", pairs * 3)
    nb("train", "noise.csv", "--method", method)
    (found,) = nb.json("eval", "noise.csv")
    assert found["held_out"] == found["documents"] == 600
    assert found["accuracy"] < 0.65


def test_a_learned_document_scores_as_after_forgetting_it_whatever_its_label(nb):
    _, text = trained(nb, "--method", "multinomial")[0]
    nb.write("one.txt", text)
    (found,) = nb.json("eval", "other=one.txt")
    assert "has learned 1 document" in nb("eval", "spam=one.txt").out
    nb("forget", "one.txt")
    (result,) = nb.json("classify", "one.txt")
    assert found["mistakes"][0]["probability"] == pytest.approx(result["probability"])


@pytest.mark.parametrize("size", [2, 40])
def test_a_class_of_one_document_can_be_taken_out(nb, size):
    write_rows(nb, "few.csv", [*made_up(size), ("rare", "one of a kind")])
    nb("train", "few.csv")
    assert nb.json("eval", "few.csv")[0]["classes"]["rare"]["recall"] == 0


@pytest.mark.parametrize("cause", ["fitted", "pruned", "other features"])
def test_refuses_where_counts_cannot_be_taken_out(nb, cause):
    trained(nb, *(["--method", "tfidf"] if cause == "fitted" else []))
    path = nb.folder / "nb-model.json"
    if cause == "pruned":
        model = nbcli.load(path)
        model.prune(features=500)
        model.save(path)
    elif cause == "other features":
        nbcli.Model(nbcli.load(path).data._replace(feature_version=0)).save(path, force=True)
    message = nb.refuses("eval", "train.csv")
    assert cause in message and "--folds" in message and "train.csv:1" in message
    write_rows(nb, "test.csv", made_up(30, CLASSES, seed=1))
    (found,) = nb.json("eval", "train.csv", "test.csv", "--skip-learned")
    assert (found["documents"], found["skipped"]) == (30, 300)


def test_labels_that_the_model_lacks_are_named_mistakes(nb):
    trained(nb)
    write_rows(nb, "test.csv", made_up(30, ("Ham", "eggs", "spam"), seed=1))
    (found,) = nb.json("eval", "test.csv")
    assert found["unknown_labels"] == ["eggs"]
    assert found["classes"]["ham"]["documents"] == 10 and found["accuracy"] <= 2 / 3
    assert "no class eggs: 10 documents" in nb("eval", "test.csv").out


def test_folds_keep_copies_together_in_any_order(nb):
    pairs = made_up(150, own_share=0) * 3
    write_rows(nb, "a.csv", pairs)
    write_rows(nb, "b.csv", pairs[::-1])
    (first,) = nb.json("eval", "--folds", 5, "a.csv", "--method", "multinomial", "-j", 1)
    (second,) = nb.json("eval", "--folds", 5, "b.csv", "--method", "multinomial", "-j", 2)
    assert (first["documents"], first["folds"]) == (450, 5)
    assert first["accuracy"] < 0.65 and first["confusion"] == second["confusion"]
    assert not (nb.folder / "nb-model.json").exists()


def test_folds_are_stratified():
    rare = [(f"rare{n}", f"own{n} own{n} own{n} {word}") for n in range(8) for word in ("a", "b")]
    settings = nbcli.Settings("multinomial", alpha=0.01)
    assert nbcli.cross_validate(rare, 2, settings).accuracy == 1


def test_tables(nb):
    chance = random.Random(0)
    rows = [
        (kind, round(chance.gauss(mean, 1), 3) if n % 20 else "", chance.choice("xyz"))
        for kind, mean in (("small", 0), ("large", 5))
        for n in range(60)
    ]
    write_rows(nb, "rows.csv", rows, ("kind", "size", "shade"))
    (folded,) = nb.json("eval", "--folds", 4, "rows.csv", "--label", "kind")
    nb("train", "rows.csv", "--label", "kind")
    (unlearned,) = nb.json("eval", "rows.csv")
    for found in folded, unlearned:
        assert found["documents"] == 120 and found["accuracy"] > 0.9
        assert "shade=" in found["mistakes"][0]["excerpt"]


@pytest.mark.parametrize("method", ["auto", "multinomial"])
def test_the_false_positive_threshold_can_be_pasted(nb, method):
    trained(nb, "--method", method, labels=("ham", "spam"))
    pairs = made_up(1000, seed=1, own_share=0.1)
    write_rows(nb, "test.csv", pairs)
    asked = "eval", "test.csv", "--max-false-positives", "2%"
    found = nb.json(*asked)[0]["false_positives"]
    options = [shlex.split(o) for o in re.findall(r"^--threshold \S+", nb(*asked).out, re.M)]
    assert found["enough_data"] and found["observed"]["false_positives"] <= 10
    for option, cut in zip(options, (found["observed"], found["assured"]), strict=True):
        verdicts = nb("classify", "test.csv", "-f", "label", *option).out.split()
        flagged = [label for (label, _), v in zip(pairs, verdicts, strict=True) if v == "spam"]
        assert flagged.count("spam") == cut["caught"] > 100
        assert flagged.count("ham") == cut["false_positives"]
        test = binomtest(cut["false_positives"], 500, alternative="less")
        assert cut["upper_bound"] == pytest.approx(test.proportion_ci().high)
    assert found["assured"]["upper_bound"] <= 0.02 < found["observed"]["upper_bound"]


def test_says_how_many_documents_a_strict_rate_takes(nb):
    trained(nb)
    text = nb("eval", "train.csv", "--max-false-positives", "news=0.1%").out
    assert "Too little data" in text and "2,995" in text and "--threshold news=" in text


def test_no_threshold_stops_a_certain_mistake():
    model = nbcli.train([("ham", "lunch"), ("spam", "pills")], "multinomial")
    found = model.evaluate([("ham", "pills " * 200)], max_false_positives=0).false_positives
    assert found.observed is None and not found.enough_data


def test_many_classes_make_a_short_report(nb):
    rows = [(f"class{n % 400}", f"word{n % 400 // 2} and {n}") for n in range(1200)]
    write_rows(nb, "many.csv", rows)
    columns = "--label", "label", "--text", "text", "--method", "multinomial"
    lines = nb("eval", "--folds", 3, "many.csv", *columns, "--html", "many.html").out.splitlines()
    assert len(lines) < 110 and max(map(len, lines)) <= 100
    assert (nb.folder / "many.html").stat().st_size < 200_000


def test_refusals(nb):
    trained(nb, labels=("a", "b"))
    assert "LABEL=1%" in nb.refuses("eval", "train.csv", "--max-false-positives", "1%")
    assert "100%" in nb.refuses("eval", "train.csv", "--max-false-positives", "a=1")
    assert "--folds" in nb.refuses("eval", "train.csv", "--method", "bernoulli")
    assert "300 different" in nb.refuses("eval", "train.csv", "--folds", 301)
    assert "missing" in nb.refuses("eval", "a=missing")
    assert "two classes" in nb.refuses("eval", "--folds", 2, nb.corpus(made_up(3)))


def test_equal_rows_of_categories_are_not_taken_for_copies(nb):
    chance = random.Random(0)

    def table(name):
        rows = [(chance.choice("ab"), chance.choice("xy")) for _ in range(400)]
        said = [(a == "a") == (chance.random() < 0.95) for a, _ in rows]
        lines = [f"{'yes' if s else 'no'},{a},{b}\n" for s, (a, b) in zip(said, rows, strict=True)]
        return nb.write(name, "label,kind,side\n" + "".join(lines))

    nb("train", first := table("first.csv"))
    for arguments in [first], [table("second.csv")], [first, "--folds", 3]:
        (found,) = nb.json("eval", *arguments)
        assert found["documents"] == 400
        assert found["accuracy"] == pytest.approx(0.95, abs=0.04)


def test_a_recurring_row_takes_out_only_the_copies_that_are_evaluated(nb):
    rent = ("rent", "standing order landlord")
    nb("train", write_rows(nb, "year.csv", [*made_up(40), *[rent] * 12]))
    (month,) = nb.json("eval", write_rows(nb, "month.csv", [rent]))
    assert (month["accuracy"], month["held_out"]) == (1, 1)
    assert nb.json("eval", "year.csv")[0]["classes"]["rent"]["recall"] == 0
    write_rows(nb, "year.csv", [*made_up(40), *[rent] * 12, ("spam", rent[1])])
    assert "rent" not in [f["label"] for f in nb.json("audit", "year.csv") if f["kind"] == "label"]


def test_the_threshold_for_a_precision_is_the_lowest_that_reaches_it(nb):
    model = nbcli.train(made_up(150, "abc", own_share=0.1))
    model.save(nb.folder / "nb-model.json")
    pairs = made_up(400, "abc", seed=1, own_share=0.1)
    nb.write("test.txt", labelled_lines(pairs))
    (report,) = nb.json("eval", "--lines", "test.txt", "--precision", "90%")
    found = report["precision"]
    results = model.classify_many((text for _, text in pairs), 0)
    for label, reach in [(None, found["overall"]), *found["classes"].items()]:
        own = [(r, truth) for r, (truth, _) in zip(results, pairs, strict=True) if r.confident]
        own = [(r.probability, r.label == truth) for r, truth in own if label in (None, r.label)]
        chances, right = map(np.array, zip(*own, strict=True))
        precision, _, levels = precision_recall_curve(right, chances)
        lowest = levels[precision[:-1] >= 0.9].min()
        assert reach["verdicts"] == (chances >= lowest).sum()
        assert label or reach["verdicts"] < len(own)
        assert reach["coverage"] == reach["verdicts"] / len(pairs)
        verdicts = model.classify_many((text for _, text in pairs), reach["option"]).verdicts
        assert sum(v == label if label else v != "unsure" for v in verdicts) == reach["verdicts"]
    assert "Precision of 90%" in nb("eval", "--lines", "test.txt", "--precision", "90").out
