"""Measure the encoder beside a logistic regression on its vectors, for docs/figures.md.

python bench/few_labels.py CORPORA [NAME...]
"""

import random
import sys
from pathlib import Path

import numpy as np
from corpora import part
from sklearn.linear_model import LogisticRegression

import nbcli
from nbcli.features.encoder import UNIT, find_encoder
from nbcli.training import parse_all, train

ENGLISH = ("sms", "r8", "mr", "banking77", "20news")
DRAWS = 3


def draw(labels, each, chance):
    by_class = ([at for at, its in enumerate(labels) if its == c] for c in sorted(set(labels)))
    return [at for positions in by_class for at in chance.sample(positions, each)]


def trial(learned, tests):
    """The shares right without the encoder, by the peer and with it; sure; sure and right."""
    truth = np.array(tests.labels)
    plain = learned.take(range(len(learned)))
    plain.vectors = None
    results = [
        nbcli.Model(train(documents, nbcli.Settings(encoder=name))).classify_batch(tests)
        for documents, name in ((plain, None), (learned, "english"))
    ]
    without, right = (np.array(found.labels)[found.best] == truth for found in results)
    peer = LogisticRegression(C=10, max_iter=1000).fit(learned.vectors / UNIT, learned.labels)
    theirs, sure = peer.predict(tests.vectors / UNIT) == truth, results[1].confident
    return np.mean([without, theirs, right, sure, sure & right], axis=1)


def main(folder, *names):
    encoder = find_encoder("english")
    print("| corpus | a class | nb | regression | `--encoder` | sure | of which right |")
    for name in names or ENGLISH:
        parts = (nbcli.read(part(Path(folder, name), p), labelled=True) for p in ("train", "test"))
        learned, tests = (encoder.encoded(parse_all(source, None), None) for source in parts)
        few = [learned.take(draw(learned.labels, 10, random.Random(s))) for s in range(DRAWS)]
        for size, trials in ("10", few), ("all", [learned]):
            *shares, both = 100 * np.mean([trial(documents, tests) for documents in trials], axis=0)
            shares.append(100 * both / max(shares[-1], 1e-9))
            print("", name, size, *(f"{share:.1f}" for share in shares), "", sep=" | ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
