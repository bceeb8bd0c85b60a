"""Lay the benchmark's inputs out in the current folder."""

import csv
import os
import random
import time
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import pandas as pd

MAIL_BYTES = 100_000_000
MIXED_MESSAGES = 20
MAILDIR_MESSAGES = 50_000
LINES = 350_000
ROWS = 1_000_000


def lay_out(corpora):
    for name in ("20news", "banking77", "emotions", "mr", "r8", "spamassassin", "ukr", "waimai"):
        os.symlink(corpora / name, name)
    mail = [(f.parent.name, f.read_bytes()) for f in sorted(Path("spamassassin").glob("*/*/*"))]
    random.Random(0).shuffle(mail)
    marked_up = [(label, message) for label, message in mail if _is_marked_up(message)]
    _folders("mail", _up_to(MAIL_BYTES, _copies(mail)))
    _folders("html", _up_to(MAIL_BYTES, _copies(marked_up)))
    _folders("learned", mail[: len(mail) // 2])
    _messages("mixed", mail[-MIXED_MESSAGES:])
    _messages("mixed-html", marked_up[-MIXED_MESSAGES:])
    _maildir("Maildir", islice(_copies(mail), MAILDIR_MESSAGES))
    _fasttext_text("20news.txt", _posts(Path("20news/train")))
    _fasttext_text("mr.txt", reviews := _rows("mr/train.csv"))
    texts = [text for _, text in reviews + _rows("mr/test.csv")]
    Path("lines.txt").write_text("".join(texts[n % len(texts)] + "\n" for n in range(LINES)))
    _table("table.csv")
    Path("large.txt").write_text("\n".join((texts * 6)[:52_000]))  # 6 MB
    for classes in 1000, 10_000:
        rows = (
            f"__label__c{n % classes} {texts[n % len(texts)]} item{n % classes}\n"
            for n in range(3 * classes)
        )
        Path(f"{classes}-classes.txt").write_text("".join(rows))
    Path("200-lines.txt").write_text("\n".join(texts[:200]))
    for number, (label, text) in enumerate(_first_of_each(_posts(Path("20news/train")), 15)):
        Path("few", label).mkdir(parents=True, exist_ok=True)
        Path("few", label, str(number)).write_text(text, "latin-1")


def _is_marked_up(message):
    header = message.partition(b"\n\n")[0].lower()
    return b"multipart/" in header or b"text/html" in header


def _copies(mail):
    """The messages over and over, each copy with a header and a last line of its own."""
    for number, (label, message) in enumerate(cycle(mail)):
        yield label, message.replace(b"\n\n", b"\nX-Copy: %d\n\n" % number, 1) + b"\n%d\n" % number


def _up_to(size, mail):
    for label, message in mail:
        if (size := size - len(message)) < 0:
            return
        yield label, message


def _folders(name, mail):
    """Two class folders, and for bogofilter lists of their files."""
    lists = {"ham": [], "spam": []}
    for label in lists:
        Path(name, label).mkdir(parents=True)
    for number, (label, message) in enumerate(mail):
        Path(name, label, str(number)).write_bytes(message)
        lists[label].append(f"{name}/{label}/{number}\n")
    for label, paths in {**lists, "all": lists["ham"] + lists["spam"]}.items():
        Path(f"{name}.{label}").write_text("".join(paths))


def _messages(name, mail):
    Path(name).mkdir()
    for number, (_, message) in enumerate(mail):
        Path(name, str(number)).write_bytes(message + b"\nnot seen before\n")


def _maildir(name, mail):
    """All read, and a month old."""
    boxes, then = {"ham": Path(name), "spam": Path(name, ".Junk")}, time.time() - 30 * 86400
    for box, part in product(boxes.values(), ("cur", "new", "tmp")):
        (box / part).mkdir(parents=True)
    for number, (label, message) in enumerate(mail):
        (path := boxes[label] / "cur" / f"{number}.bench:2,S").write_bytes(message)
        os.utime(path, (then, then))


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
