"""Measure `nb label -f json` against as many random labels, for docs/figures.md.

python bench/labelling.py CORPORA [NAME...]

A script answers with the labels of the training part, and the saved model is tested on the test
part. The last line is the wait for a question on a pool of 50,000 texts made from all the corpora.
"""

import csv
import json
import random
import subprocess
import sys
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from time import perf_counter

import nbcli

NAMES = ("sms", "r8", "banking77")
ANSWERS, DRAWS, LARGE_POOL = 200, 5, 50_000


def pairs_of(corpus, name):
    with open(corpus / f"{name}.csv", encoding="utf-8", newline="") as file:
        return [(row["label"], row["text"]) for row in csv.DictReader(file)]


def labelled(pairs, draw):
    """The model after so many answers, the accuracy last shown, and each wait in seconds."""
    with TemporaryDirectory() as folder:
        with open(Path(folder, "pool.csv"), "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["text"], *([text] for _, text in pairs)])
        # The name of the answers' file seeds the random order.
        command = [sys.executable, "-m", "nbcli", "label", "-q", "-f", "json", "pool.csv"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        with subprocess.Popen([*command, "-o", f"{draw}.csv"], cwd=folder, **pipes) as nb:
            question, waits = json.loads(nb.stdout.readline()), []
            for _ in range(ANSWERS):
                row = int(question["source"].rpartition(":")[2])
                start = perf_counter()
                print(pairs[row - 1][0], file=nb.stdin, flush=True)
                question = json.loads(nb.stdout.readline())
                waits.append(perf_counter() - start)
            nb.communicate()
        return nbcli.load(Path(folder, "nb-model.json")), question["accuracy"], waits


def compared(pool, tests):
    """The cells of a corpus's row."""
    models, shown, _ = zip(*(labelled(pool, draw) for draw in range(DRAWS)), strict=True)
    truths = [model.evaluate(tests).accuracy for model in models]
    samples = (random.Random(draw).sample(pool, ANSWERS) for draw in range(4 * DRAWS))
    theirs = 1 - fmean(nbcli.train(sample).evaluate(tests).accuracy for sample in samples)
    ours, claimed = 1 - fmean(truths), fmean(accuracy["estimate"] for accuracy in shown)
    held = sum(a["low"] <= truth <= a["high"] for a, truth in zip(shown, truths, strict=True))
    shares = f"{theirs:.1%}", f"{ours:.1%}", f"{ours / theirs:.2f}", f"{claimed:.1%}"
    return *shares, f"{held} of {DRAWS}"


def main(folder, *names):
    print("| corpus | wrong: random | `nb label` | ratio | accuracy shown | truth in its range |")
    print("|---|---|---|---|---|---|")
    everything = []
    for name in names or NAMES:
        pool, tests = (pairs_of(Path(folder, name), part) for part in ("train", "test"))
        everything += pool
        print(f"| {name} | {' | '.join(compared(pool, tests))} |", flush=True)
    drawn = random.Random(0).choices(everything, k=LARGE_POOL)
    waits = labelled([(label, f"{text} {n}") for n, (label, text) in enumerate(drawn)], 0)[2]
    print(f"\nWait for a question: median {median(waits):.3f} s, longest {max(waits):.3f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
