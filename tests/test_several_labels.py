"""Documents that have several labels, from reading them to merging their models."""

import json
import math
import random

import numpy as np
import pytest
from conftest import made_up
from sklearn import metrics
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from support import counts_of

import nbcli

LABELS = ["bug", "docs", "ui"]


def tagged(count, seed=0, own_share=0.25):
    """Seeded (labels, text) pairs. Each label comes by itself, and brings some words of its own."""
    chance = random.Random(seed)
    texts = {
        name: made_up(count, [name], seed=f"{seed}{name}", own_share=own_share * (name != "o"))
        for name in [*LABELS, "o"]
    }
    sets = [[label for label in LABELS if chance.random() < 0.4] for _ in range(count)]
    return [
        (labels, " ".join(texts[label if label in labels else "o"][n][1] for label in LABELS))
        for n, labels in enumerate(sets)
    ]


def as_json_lines(pairs):
    return "".join(json.dumps({"labels": labels, "text": text}) + "\n" for labels, text in pairs)


def matrix(sets):
    return np.array([[label in labels for label in LABELS] for labels in sets])


def prefixed(pairs, between):
    sets = (between.join(f"__label__{label}" for label in s or ["none"]) for s, _ in pairs)
    return "".join(f"{labels} {text}\n" for labels, (_, text) in zip(sets, pairs, strict=True))


def cells(pairs, between):
    rows = (f'"{between.join(labels[::-1]) or "none"}",{text}\n' for labels, text in pairs)
    return "labels,text\n" + "".join(rows)


def ticks(pairs):
    rows = (",".join([*(str(int(n in s)) for n in LABELS), text]) + "\n" for s, text in pairs)
    return "bug,docs,ui,text\n" + "".join(rows)


FORMS = {
    "a.jsonl": (as_json_lines, []),
    "spaces.txt": (lambda pairs: prefixed(pairs, " "), ["--lines"]),
    "commas.txt": (lambda pairs: prefixed(pairs, ", "), ["--lines"]),
    "tight.txt": (lambda pairs: prefixed(pairs, ","), ["--lines"]),
    "commas.csv": (lambda pairs: cells(pairs, ", "), []),
    "bars.csv": (lambda pairs: cells(pairs, "|"), []),
    "ticks.csv": (ticks, ["--label", "bug", "--label", "docs", "--label", "ui"]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_model_and_can_be_read_again(nb, name):
    pairs, (form, options) = tagged(40), FORMS[name]
    nb.write(name, form(pairs))
    assert "several a document" in nb("train", name, *options).err
    assert counts_of(nb.model()) == counts_of(nbcli.train(pairs))
    again = [name, *options[: "--lines" in options]]
    assert "Nothing changed" in nb("train", "--update", *again).err
    assert list(nb.json("eval", *again)[0]["classes"]) == LABELS


def test_a_cell_is_split_only_if_its_parts_come_alone_or_on_request(nb):
    def classes(labels, *options):
        rows = "".join(f'"{label}","{text}"\n' for label, text in made_up(12, labels))
        nb("train", "--force", nb.write("a.csv", "label,text\n" + rows), *options)
        return list(nb.json("info")[0]["classes"])

    assert classes(["food, drink", "food", "rent"]) == ["food", "food, drink", "rent"]
    assert classes(["food, drink", "rent"], "--multi-label") == ["drink", "food", "rent"]
    assert classes(["a; B", "a", "b"]) == ["a", "b"]
    assert classes(["a; b", "a", "b"], "--single-label") == ["a", "a; b", "b"]


def test_verdicts(nb):
    nb("train", nb.write("a.jsonl", as_json_lines(tagged(300))))
    pairs = tagged(100, seed=1)
    lines = nb.write("new.txt", "".join(f"{text}\n" for _, text in pairs) + "zzyzx qwfp\n")
    *results, foreign = nb.json("classify", "--lines", lines)
    assert (foreign["verdict"], foreign["labels"]) == ("unsure", [])
    for result in results:
        chances = result["probabilities"]
        assert result["labels"] == [label for label in LABELS if chances[label] >= 0.8]
        otherwise = "none" if max(chances.values()) <= 0.2 else "unsure"
        assert result["verdict"] == (",".join(result["labels"]) or otherwise)
    assert {"none", "bug,ui"} < {result["verdict"] for result in results}
    for wanted in "ui", "none":
        kept = nb("classify", "--lines", lines, "--is", wanted).out.splitlines()
        assert kept == [r["line"] for r in results if wanted in r["verdict"].split(",")]


@pytest.mark.parametrize("method", [MultinomialNB, BernoulliNB])
def test_the_textbook_methods_agree_with_one_against_the_rest(method):
    (sets, texts), new = zip(*tagged(60), strict=True), [text for _, text in tagged(20, seed=1)]
    name = method.__name__.removesuffix("NB").lower()
    model = nbcli.train(zip(sets, texts, strict=True), name, unknown="ignore")
    words = CountVectorizer().fit(texts)
    peer = OneVsRestClassifier(method()).fit(words.transform(texts), matrix(sets))
    expected = peer.predict_proba(words.transform(new))
    assert model.classify_many(new).probabilities == pytest.approx(expected, abs=1e-9)


def test_figures_agree_with_scikit_learn_and_80_means_80():
    model, pairs = nbcli.train(tagged(600, own_share=0.1)), tagged(600, seed=1, own_share=0.1)
    found = model.evaluate(pairs, max_false_positives="ui=5%")
    truth = matrix(labels for labels, _ in pairs)
    given = matrix(result.labels for result in model.classify_many([text for _, text in pairs]))
    assert found.micro_f1 == pytest.approx(metrics.f1_score(truth, given, average="micro"))
    assert found.macro_f1 == pytest.approx(metrics.f1_score(truth, given, average="macro"))
    recalls = metrics.recall_score(truth, given, average=None)
    assert [found.classes[label].recall for label in LABELS] == pytest.approx(recalls)
    assert found.verdicts.accuracy > 0.85 and found.calibration_error < 0.06
    assert found.false_positives.observed.false_positives <= 0.05 * (~truth[:, 2]).sum()
    folded = nbcli.cross_validate(pairs, 3)
    assert folded.micro_f1 == pytest.approx(found.micro_f1, abs=0.15)
    assert model.evaluate([(["ui", "other"], pairs[0][1])]).unknown_labels == ["other"]


def test_each_label_of_a_verdict_is_explained_in_full(nb):
    nb("train", nb.write("a.jsonl", as_json_lines(tagged(200))))
    text = "bugca bugda bugfa uica uida uifa oca oda"
    explanations = nb.json("explain", stdin=text)
    assert sorted(e["for"] for e in explanations) == explanations[0]["labels"] == ["bug", "ui"]
    for found in [*explanations, *nb.json("explain", "--for", "docs", stdin=text)]:
        chance = found["probabilities"][found["for"]]
        total = found["bias"] + sum(part["weight"] for part in found["contributions"])
        assert total == pytest.approx(found["log_odds"])
        assert chance == pytest.approx(1 / (1 + math.exp(-total)))
        assert found["against"] == f"not {found['for']}"


def test_learn_forget_merge_and_prune(nb):
    pairs = tagged(90)
    whole, (_, text) = counts_of(nbcli.train(pairs)), pairs[0]
    merged, _ = nbcli.merge([nbcli.train(pairs[:50]), nbcli.train(pairs[50:])])
    assert counts_of(merged) == whole
    merged.save(nb.folder / "nb-model.json")
    assert "'ui'" in nb.refuses("learn", "bug, uii", stdin=text)
    nb("learn", "UI,new", "--new-class", stdin=text)
    assert counts_of(nb.model()) == counts_of(nbcli.train([(["new", "ui"], text), *pairs[1:]]))
    assert list(nb.json("classify", stdin=text)[0]["probabilities"]) == ["bug", "docs", "new", "ui"]
    nb("forget", stdin=text)
    assert counts_of(nb.model()) == counts_of(nbcli.train(pairs[1:]))
    nb("prune", "--size", "100k")
    assert nb.json("classify", stdin="bugca bugda bugfa")[0]["label"] == "bug"


def test_a_grown_model_is_calibrated_too(tmp_path):
    pairs, unseen = tagged(400, own_share=0.1), tagged(500, seed=1, own_share=0.1)
    with nbcli.editing(tmp_path / "model.json", create=nbcli.Settings()) as model:
        for start in range(0, 400, 100):
            model.update(pairs[start : start + 100])
    grown = nbcli.load(tmp_path / "model.json")
    assert all(fit.blend.fitted_at == 400 for fit in grown.data.label_fits.values())
    assert grown.evaluate(unseen).calibration_error < 0.08


def test_audit_finds_a_missing_label_and_a_leak():
    pairs = [(s, text + " marker" * ("docs" in s)) for s, text in tagged(200, own_share=0.5)]
    pairs.append((["bug"], "bugca bugda bugfa bugga uica uida uifa uiga uiha"))
    found = nbcli.audit(pairs)
    assert (found.suspects[0].label, found.suspects[0].suggested) == ("bug", "bug,ui")
    assert ("marker", "docs") in [(leak.feature, leak.label) for leak in found.leaks]


def test_refusals(nb):
    nb.write("a.jsonl", as_json_lines(tagged(20)))
    assert "--single-label" in nb.refuses("train", "a.jsonl", "--method", "hybrid")
    assert "--single-label" in nb.refuses("train", "a.jsonl", "--unlabeled", "a.jsonl")
    assert "--single-label goes with --folds" in nb.refuses("eval", "a.jsonl", "--single-label")
    nb.write("a.csv", "a,b,text\n1,0,one two three\n0,2,four five six\n")
    assert "column 'b' has '2'" in nb.refuses("train", "a.csv", "--label", "a", "--label", "b")


def test_a_label_with_a_comma_stays_whole_where_it_comes_alone(nb):
    nb.write("a.csv", ticks(tagged(90)).replace("docs,", '"docs, guides",', 1))
    nb("train", "a.csv", "--label", "bug", "--label", "docs, guides", "--label", "ui")
    nb("learn", "Docs, guides", stdin="docsca docsda")
    assert list(nb.json("info")[0]["classes"]) == ["bug", "docs, guides", "ui"]
    assert list(nb.json("eval", "a.csv")[0]["classes"]) == ["bug", "docs, guides", "ui"]
    kept = nb.json("classify", "a.csv", "--is", "docs, guides")
    assert kept and all("docs, guides" in result["labels"] for result in kept)


def test_is_takes_a_whole_verdict_and_unsure_names_the_label_in_doubt(nb):
    nb("train", nb.write("a.jsonl", as_json_lines(tagged(200))))
    results = nb.json("classify", "a.jsonl")
    both = [result for result in results if {"bug", "ui"} <= set(result["labels"])]
    assert both and nb.json("classify", "a.jsonl", "--is", "bug,ui") == both
    assert nb("classify", "a.jsonl", "-f", "label").out.split() == [r["verdict"] for r in results]
    unsure = nb.json("classify", "a.jsonl", "-t", "50%", "-t", "ui=100%", "--is", "unsure")
    assert {result["reason"].split()[0] for result in unsure} == {"ui"}


def test_the_sets_that_eval_guesses_are_not_held_to_the_limit_on_classes(monkeypatch):
    model = nbcli.train(tagged(200))
    monkeypatch.setattr("nbcli.documents.labels.MAX_CLASSES", 4)
    found = model.evaluate([(["bug"], text) for _, text in tagged(100, seed=1)], top=100)
    assert len({mistake.suggested for mistake in found.mistakes}) == 7
