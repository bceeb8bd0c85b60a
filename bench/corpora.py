"""Find corpora: each is train/LABEL/* with test/LABEL/*, or train.csv with test.csv."""

import sys


def part(corpus, name):
    return corpus / name if (corpus / name).is_dir() else corpus / f"{name}.csv"


def training_parts(folder):
    parts = {corpus.name: part(corpus, "train") for corpus in sorted(folder.glob("*"))}
    parts.pop("emotions", None)  # It has several labels a document; see several_labels.py.
    found = {name: path for name, path in parts.items() if path.exists()}
    return found or sys.exit(f"{folder}: no corpora in it; see docs/figures.md")
