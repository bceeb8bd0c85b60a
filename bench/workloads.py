"""Lay the benchmark's inputs out in the current folder."""

import csv
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

MAIL = ("spamassassin", "enron", "20news")
LINES = 350_000
ROWS = 1_000_000


def lay_out(corpora):
    for name in ("20news", "banking77", "mr", "spamassassin", "ukr", "waimai"):
        os.symlink(corpora / name, name)
    files = sorted(file for name in MAIL for file in (corpora / name).glob("*/*/*"))
    random.Random(0).shuffle(files)
    _folders("mailbox", files)
    _folders("20000", files[:20_000])
    _folders("million", files[:6500])  # about a million features
    messages = sorted((f.read_bytes() for f in Path("spamassassin/test").glob("*/*")), key=len)
    html = [m for m in messages if b"multipart/alternative" in m and b"text/html" in m]
    for name, chosen in ("plain.eml", messages), ("html.eml", html):
        Path(name).write_bytes(chosen[len(chosen) // 2] + b"\nnot seen before\n")
    _fasttext_text("20news.txt", _posts(Path("20news/train")))
    _fasttext_text("mr.txt", reviews := _rows("mr/train.csv"))
    texts = [text for _, text in reviews + _rows("mr/test.csv")]
    Path("lines.txt").write_text("".join(texts[n % len(texts)] + "\n" for n in range(LINES)))
    _table("table.csv")
    for number, (label, text) in enumerate(_first_of_each(_posts(Path("20news/train")), 15)):
        Path("few", label).mkdir(parents=True, exist_ok=True)
        Path("few", label, str(number)).write_text(text, "latin-1")


def _folders(name, files):
    """Two class folders, and for bogofilter lists of their files."""
    lists = {"ham": "", "spam": ""}
    for label in lists:
        Path(name, label).mkdir(parents=True)
    for number, file in enumerate(files):
        label = "spam" if file.parent.name == "spam" else "ham"
        lists[label] += shutil.copyfile(file, f"{name}/{label}/{number}") + "\n"
    for label, text in {**lists, "all": "".join(lists.values())}.items():
        Path(f"{name}.{label}").write_text(text)


def _posts(folder):
    return [(file.parent.name, file.read_text("latin-1")) for file in sorted(folder.glob("*/*"))]


def _first_of_each(pairs, count):
    labels = sorted({label for label, _ in pairs})
    return [pair for label in labels for pair in [p for p in pairs if p[0] == label][:count]]


def _rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))[1:]


def _fasttext_text(path, pairs):
    lines = [f"__label__{label} {' '.join(text.lower().split())}\n" for label, text in pairs]
    random.Random(0).shuffle(lines)
    Path(path).write_text("".join(lines), "utf-8")


def _table(path):
    chance = np.random.default_rng(0)
    classes = chance.integers(3, size=ROWS)
    words = np.array(["north", "south", "east", "west", "inner", "outer", "upper", "lower"])
    columns = {f"amount_{n}": chance.normal(classes * n / 5 + 20, 2).round(2) for n in range(6)}
    columns |= {f"kind_{n}": words[classes + chance.integers(6, size=ROWS)] for n in range(3)}
    pd.DataFrame(columns | {"label": words[classes]}).to_csv(path, index=False)
