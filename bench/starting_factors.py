"""Fit the blend's starting factors on small draws from many corpora, and write them into nbcli.

    python bench/starting_factors.py CORPORA

Each draw trains a small model, which scores other documents of the same training part. One set
of non-negative factors is fitted to all those scores. Test parts are never read.
"""

import sys
from pathlib import Path

import numpy as np
from corpora import training_parts
from scipy.optimize import minimize

import nbcli
from nbcli import training
from nbcli.arrays import softmax
from nbcli.documents.labels import class_numbers
from nbcli.features import ORDINARY_VIEWS, Extraction
from nbcli.methods import Settings
from nbcli.methods.blend import (
    BLENDED_VIEWS,
    KINDS,
    group_of,
    log_sizes,
    member_scores,
    starting,
)
from nbcli.methods.blend.calibration import PRIOR
from nbcli.methods.data import ModelData
from nbcli.methods.matrix import Match
from nbcli.training.counting import accumulated

SIZES = (20, 50, 150, 500, 2000)
DRAWS = 4
SCORED = 300
PENALTY = 0.05
GROUPS = [group_of(view) for view in BLENDED_VIEWS]


def draw(corpus, size, chance):
    """Member scores as documents by classes by members, and the true classes."""
    order = chance.permutation(len(corpus))
    learned, scored = corpus.take(order[:size]), corpus.take(order[size : size + SCORED])
    counts = accumulated(learned, ModelData.empty(Settings()), 1).counts()
    match = Match(Extraction(scored.contents(), ORDINARY_VIEWS).features(), counts)
    by_group = member_scores(match, counts, BLENDED_VIEWS)
    shape = SCORED, len(counts.labels)
    members = [by_group.get(group, np.zeros((*shape, len(KINDS)))) for group in GROUPS]
    prior = np.broadcast_to(log_sizes(counts), shape)[:, :, None]
    scores = np.concatenate([*members, prior], axis=2, dtype=np.float32)
    classes = class_numbers(scored.labels, counts.labels)
    return (scores - scores.mean(axis=1, keepdims=True))[classes >= 0], classes[classes >= 0]


def fit(draws):
    spreads = np.sqrt(np.mean([(scores**2).mean(axis=(0, 1)) for scores, _ in draws], axis=0))
    spreads[spreads == 0] = 1

    def loss(scaled):
        total, slope = 0.0, np.zeros(len(scaled))
        for scores, classes in draws:
            flat, truth = scores.reshape(-1, len(scaled)), (np.arange(len(classes)), classes)
            logits = (flat @ (scaled / spreads).astype(np.float32)).reshape(len(classes), -1)
            chances = softmax(logits.astype(float))
            # So that a corpus of many classes counts no more than one of two.
            weight = 1 / (len(draws) * len(classes) * np.log2(max(scores.shape[1], 2)))
            total -= weight * np.log(chances[truth] + 1e-12).sum()
            chances[truth] -= 1
            slope += weight * (chances.ravel().astype(np.float32) @ flat)
        return total + PENALTY * scaled @ scaled, slope / spreads + 2 * PENALTY * scaled

    bounds = [(0, None)] * len(spreads)
    return minimize(loss, np.zeros(len(spreads)), jac=True, bounds=bounds).x / spreads


def module(factors, prior):
    rows = zip(GROUPS, np.reshape(factors, (-1, len(KINDS))).tolist(), strict=True)
    lines = [
        '"""Where the blend starts, before a model has documents to fit it on.\n',
        'Written by bench/starting_factors.py.\n"""\n',
        f"# {', '.join(KINDS)}",
        "FACTORS = {",
        *(f'    "{group}": {tuple(own)},' for group, own in rows),
        f'    "{PRIOR}": ({prior},),',
        "}\n",
    ]
    return "\n".join(lines)


def main(folder):
    chance = np.random.default_rng(0)
    draws = []
    for path in training_parts(folder).values():
        corpus = training.parse_all(nbcli.read(path, labelled=True), None)
        sizes = [size for size in SIZES if size >= len(set(corpus.labels))]
        draws += [draw(corpus, size, chance) for size in sizes for _ in range(DRAWS)]
    *factors, prior = (float(f"{factor:.2g}") for factor in fit(draws).round(4))
    Path(starting.__file__).write_text(module(factors, prior))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
