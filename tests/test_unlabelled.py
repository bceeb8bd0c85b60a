import random

import pytest
from conftest import made_up
from support import labelled_lines

import nbcli

LABELS = ("art", "law", "sea", "war")


def topical(count, seed):
    """Each class has many words of its own, so that a few labelled texts show only some."""
    chance = random.Random(seed)

    def vocabulary(name, size):
        letters = random.Random(name)
        return ["".join(letters.choices("abcdefghijklmnop", k=7)) for _ in range(size)]

    own, common = {label: vocabulary(label, 400) for label in LABELS}, vocabulary("common", 30)
    pairs = []
    for label in LABELS * (count // len(LABELS)):
        words = chance.choices(own[label], k=8) + chance.choices(common, k=20)
        pairs.append((label, " ".join(chance.sample(words, len(words)))))
    return pairs


def accuracy(model, pairs):
    results = model.classify_many(text for _, text in pairs)
    return sum(r.label == label for r, (label, _) in zip(results, pairs, strict=True)) / len(pairs)


@pytest.fixture
def few(nb):
    nb.write("few.txt", labelled_lines(topical(60, seed=0)))
    nb.write("pile.txt", "".join(text + "\n" for _, text in topical(1600, seed=1)))
    return nb


def test_a_pile_of_like_documents_removes_errors(few):
    few("train", "--lines", "few.txt", "-m", "plain.json")
    assert "helped" in few("train", "--lines", "few.txt", "--unlabeled", "pile.txt").err
    plain, helped = (nbcli.load(few.folder / name) for name in ("plain.json", "nb-model.json"))
    tests = topical(400, seed=2)
    assert 1 - accuracy(helped, tests) < (1 - accuracy(plain, tests)) / 2
    assert "nb train" in few.refuses("learn", "art", stdin="more words")


@pytest.mark.parametrize("together", [True, False], ids=["a row a class", "a row a word"])
def test_keywords_are_enough_with_a_pile(together):
    known = topical(8, seed=3)
    common = {word for _, text in topical(400, seed=4)[::4] for word in text.split()}
    common &= {word for _, text in topical(400, seed=4)[1::4] for word in text.split()}
    keywords = [
        (label, word) for label, text in known for word in text.split() if word not in common
    ]
    if together:
        keywords = [(c, " ".join(word for label, word in keywords if label == c)) for c in LABELS]
    pile, tests = [text for _, text in topical(1600, seed=1)], topical(400, seed=2)
    assert accuracy(nbcli.train(keywords), tests) < 0.6
    assert accuracy(nbcli.train(keywords, unlabeled=pile), tests) > 0.9


def test_a_foreign_pile_leaves_the_supervised_model(few):
    few.write("pile.txt", "".join(text + "\n" for _, text in made_up(300)))
    few("train", "--lines", "few.txt", "-m", "plain.json")
    said = few("train", "--lines", "few.txt", "--unlabeled", "pile.txt").err
    assert "supervised model is kept" in said
    assert few.model() == few.model("plain.json")


@pytest.mark.parametrize("options", [["--update"], ["--method", "hybrid"]])
def test_options_that_cannot_use_a_pile_are_refused(few, options):
    said = few.refuses("train", "--lines", "few.txt", "--unlabeled", "pile.txt", *options)
    assert "--unlabeled" in said


def test_a_pile_seldom_seems_to_help_with_labels_that_mean_nothing():
    pile, helped = [text for _, text in topical(300, seed=1)], 0
    for seed in range(2, 22):
        texts = [text for _, text in topical(20, seed)]
        labels = random.Random(seed).sample(["yes", "no"] * 10, 20)
        model = nbcli.train(zip(labels, texts, strict=True), unlabeled=pile)
        helped += model.data.counts.size > len(texts)
    assert helped <= 2
