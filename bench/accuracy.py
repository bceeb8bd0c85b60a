"""Measure accuracy and calibration through the API, and print the tables of docs/figures.md.

python bench/accuracy.py CORPORA [MEASURE...]
"""

import sys
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from unittest.mock import patch

import numpy as np
from corpora import part, training_parts

import nbcli
from nbcli.features import ORDINARY_VIEWS, WORD_VIEWS
from nbcli.methods.data import ModelData
from nbcli.training import parse_all

FOLDER = Path(sys.argv[1])
DRAWS = 5


def read(corpus, name):
    return nbcli.read(part(FOLDER / corpus, name), labelled=True)


@cache
def pairs(corpus):
    """The training part as (label, document), mail as its bytes."""
    documents = parse_all(read(corpus, "train"), None)
    if part(FOLDER / corpus, "train").is_dir():
        texts = [Path(source).read_bytes() for source in documents.sources]
    else:
        texts = [content.text for content in documents.contents()]
    return list(zip(documents.labels, texts, strict=True))


def shuffled(corpus, seed):
    everything = pairs(corpus)
    return [everything[n] for n in np.random.default_rng(seed).permutation(len(everything))]


@cache
def true_labels(corpus):
    return np.array(parse_all(read(corpus, "test"), None).labels)


def tested(model, corpus):
    """Accuracy and calibration error on the test part, in percent, taking every document as new."""
    results = model.classify_many(read(corpus, "test"))
    right = np.array(results.labels)[results.best] == true_labels(corpus)
    bins = np.minimum(results.probability * 10, 9).astype(int)
    error = np.abs(np.bincount(bins, right - results.probability)).sum() / len(right)
    return 100 * right.mean(), 100 * error, results.confident, right


def methods():
    print("| corpus | method | accuracy | errors | calibration error | sure | of which right |")
    for corpus in training_parts(FOLDER):
        for method in "auto", "hybrid":
            accuracy, error, sure, right = tested(
                nbcli.train(read(corpus, "train"), method), corpus
            )
            shares = f"{100 * sure.mean():.1f} | {100 * right[sure].mean():.1f}"
            counted = f"{accuracy:.2f} | {(~right).sum()} | {error:.1f}"
            print(f"| {corpus} | {method} | {counted} | {shares} |")


def additions():
    """The table of docs/how-it-works.md: the default method, built up a step at a time."""
    steps = {"textbook": ("multinomial", WORD_VIEWS), "words": ("auto", WORD_VIEWS)}
    steps |= {"views": ("auto", ORDINARY_VIEWS), "hard documents": ("auto", None)}
    for step, (method, views) in steps.items():
        blank = ModelData.empty(nbcli.Settings(method))
        with patch.object(ModelData, "empty", return_value=blank.in_views(views or blank.views)):
            found = [
                tested(nbcli.train(read(corpus, "train"), method), corpus)
                for corpus in training_parts(FOLDER)
            ]
        wrong = geometric_mean(100 - accuracy for accuracy, *_ in found)
        print(f"| {step} | {wrong:.1f} | {np.mean([error for _, error, *_ in found]):.1f} |")


def few_documents(corpus="spamassassin"):
    for size in 20, 50, 200:
        scores = [tested(nbcli.train(shuffled(corpus, s)[:size]), corpus)[0] for s in range(DRAWS)]
        print(f"{corpus}, {size} messages: {np.mean(scores):.1f}, at worst {min(scores):.1f}")


def few_calibrated(draws=20):
    """With 8 to 150 random documents: the share that get a verdict, and how many are right."""
    for corpus in "sms", "r8", "waimai", "mr", "ukr":
        cells = []
        for size in 8, 20, 40, 150:
            drawn = (shuffled(corpus, seed)[:size] for seed in range(draws))
            models = (nbcli.train(few) for few in drawn if len(dict(few)) > 1)
            *_, sure, right = map(np.array, zip(*(tested(m, corpus) for m in models), strict=True))
            cells.append(f"{sure.mean():.1%}, {right[sure].mean():.0%}" if sure.any() else "none")
        print("", corpus, *cells, "", sep=" | ")


def grown_and_merged(corpus="spamassassin"):
    everything = shuffled(corpus, 0)
    grown = nbcli.train([next(p for p in everything if p[0] == c) for c in ("ham", "spam")])
    for label, message in everything:
        grown.learn(label, message)
    merged = nbcli.merge([nbcli.train(everything[start::4]) for start in range(4)]).model
    for name, model in ("grown by learn", grown), ("merged from four", merged):
        print(
            "{}, {}: {:.2f}, calibration error {:.1f}".format(corpus, name, *tested(model, corpus))
        )


def unfamiliar(corpus="banking77", other="sms"):
    model = nbcli.train(read(corpus, "train"))
    own = model.classify_many(read(corpus, "test"))
    cost = (own.probability >= 0.8).mean() - own.confident.mean()
    foreign = model.classify_many(text for _, text in pairs(other)).confident.mean()
    print(
        f"{corpus} model: verdicts on {100 * foreign:.1f} of {other}, at a cost of {100 * cost:.1f}"
    )


def flipped_labels(corpus="sms"):
    found = []
    for seed in range(DRAWS):
        everything = shuffled(corpus, seed)
        count, other = len(everything) // 50, {"ham": "spam", "spam": "ham"}
        flipped = [(other[label], text) for label, text in everything[:count]]
        suspects = nbcli.audit([*flipped, *everything[count:]]).suspects[:count]
        found.append(np.mean([suspect.index < count for suspect in suspects]))
    print(f"{corpus}, 2% of labels flipped: audit finds {100 * np.mean(found):.0f}")


def unlabelled(each=15):
    for corpus in training_parts(FOLDER):
        scores, kept = [], 0
        for seed in range(DRAWS):
            everything = shuffled(corpus, seed)
            labels = sorted({label for label, _ in everything})
            few = [p for label in labels for p in [p for p in everything if p[0] == label][:each]]
            models = nbcli.train(few), nbcli.train(few, unlabeled=(d for _, d in everything))
            scores.append([tested(model, corpus)[0] for model in models])
            kept += models[1].data.counts.size > len(few)
        print("| {} | {:.1f} | {:.1f} | {} |".format(corpus, *np.mean(scores, axis=0), kept))


if __name__ == "__main__":
    every = methods, additions, few_documents, few_calibrated, grown_and_merged, unfamiliar
    for measure in *every, flipped_labels, unlabelled:
        if measure.__name__ in sys.argv[2:] or not sys.argv[2:]:
            measure()
