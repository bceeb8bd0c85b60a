"""Print the table of docs/figures.md for several labels a document.

python bench/several_labels.py CORPORA
"""

import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score, precision_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

import nbcli

VECTORIZERS = [
    {},
    {"ngram_range": (1, 2)},
    {"analyzer": "char_wb", "ngram_range": (2, 5)},
    {"analyzer": "char_wb", "ngram_range": (1, 4), "sublinear_tf": True},
]
FASTTEXT = ["", "-epoch 25 -lr 1 -wordNgrams 2 -dim 50", "-epoch 25 -lr 0.5 -minn 2 -maxn 5"]


def sets_of(rows, labels):
    return [[label for label in labels if row[label]] for _, row in rows.iterrows()]


def nb(train, test, labels):
    model = nbcli.train(zip(sets_of(train, labels), train["text"], strict=True))
    yield [model.classify_many(list(test["text"]), level).given for level in (0.5, 0.8)]


def scikit_learn(train, test, labels):
    for options in VECTORIZERS:
        vectorizer = TfidfVectorizer(**options).fit(train["text"])
        model = OneVsRestClassifier(LinearSVC())
        model.fit(vectorizer.transform(train["text"]), train[labels])
        yield [model.predict(vectorizer.transform(test["text"])), None]


def fasttext(train, test, labels):
    prefixes = (" ".join(f"__label__{label}" for label in s) for s in sets_of(train, labels))
    lines = [[" ".join(text.lower().split()) for text in rows["text"]] for rows in (train, test)]
    Path("train").write_text("".join(map("{} {}\n".format, prefixes, lines[0])))
    Path("test").write_text("\n".join([*lines[1], ""]))
    for options in FASTTEXT:
        command = f"fasttext supervised -loss ova -verbose 0 -input train -output m {options}"
        subprocess.run(command.split(), check=True)
        found = subprocess.check_output(
            ["fasttext", "predict-prob", "m.bin", "test", "-1"], text=True
        )
        rows = [dict(zip(w[::2], w[1::2], strict=True)) for w in map(str.split, found.splitlines())]
        chances = np.array([[float(row.get(f"__label__{n}", 0)) for n in labels] for row in rows])
        yield [chances >= 0.5, chances >= 0.8]


def main(corpora):
    train, test = (pd.read_csv(Path(corpora, "emotions", f"{p}.csv")) for p in ("train", "test"))
    labels = sorted(train.columns.drop(["id", "text"]))
    truth = test[labels].to_numpy()
    print("| | micro F1 at 50% | labels given at 80% that are right |\n|---|---|---|")
    peers = {"nb": nb, "scikit-learn": scikit_learn, "fastText, one-vs-all": fasttext}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, runs in peers.items():
            scored = [
                (f1_score(truth, a, average="micro"), b) for a, b in runs(train, test, labels)
            ]
            f1, sure = max(scored, key=lambda run: run[0])
            right = "" if sure is None else f"{precision_score(truth, sure, average='micro'):.1%}"
            print(f"| {name} | {f1:.3f} | {right} |")


if __name__ == "__main__":
    main(sys.argv[1])
