"""The benchmark's inputs, each made in the current folder when a command first names it."""

import csv
import os
import random
import re
import time
from functools import cache
from itertools import cycle, islice, product
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd

CORPORA = ("20news", "banking77", "emotions", "mr", "r8", "spamassassin", "ukr", "waimai")
MAIL_BYTES = 100_000_000
MIXED_MESSAGES = 20
MAILDIR_MESSAGES = 50_000
LINES = 350_000
ROWS = 1_000_000
TAGGED_TEXTS, TAGS = 8000, 200

# Each is called with its own name.
INPUTS = {
    "mail": lambda name: _folders(name, _up_to(MAIL_BYTES, _copies(_old_mail()))),
    "news": lambda name: _folders(name, _up_to(MAIL_BYTES, _copies(_newsletters()))),
    "learned": lambda name: _folders(name, _old_mail()[: len(_old_mail()) // 2]),
    "mixed": lambda name: _messages(name, _old_mail()[-MIXED_MESSAGES:]),
    "mixed-news": lambda name: _messages(name, _newsletters()[-MIXED_MESSAGES:]),
    "Maildir": lambda name: _maildir(name, islice(_copies(_old_mail()), MAILDIR_MESSAGES)),
    "few": lambda name: _few(name, _posts(Path("20news/train")), 15),
    "20news.txt": lambda name: _fasttext_text(name, _posts(Path("20news/train"))),
    "mr.txt": lambda name: _fasttext_text(name, _rows("mr/train.csv")),
    "lines.txt": lambda name: _lines(name, islice(cycle(_reviews()), LINES)),
    "200-lines.txt": lambda name: _lines(name, _reviews()[:200]),
    "large.txt": lambda name: _lines(name, islice(cycle(_reviews()), 52_000)),  # 6 MB
    "1000-classes.txt": lambda name: _many_classes(name, 1000),
    "10000-classes.txt": lambda name: _many_classes(name, 10_000),
    "tagged-train.csv": lambda name: _tagged(name, _rows("banking77/train.csv")),
    "tagged-test.csv": lambda name: _tagged(name, _rows("banking77/test.csv")),
    "table.csv": lambda name: _table(name),
}


def link_corpora(corpora):
    for name in (*CORPORA, "newsletters"):
        if not os.path.lexists(name):
            os.symlink(corpora / name, name)


@cache
def _old_mail():
    mail = [(f.parent.name, f.read_bytes()) for f in sorted(Path("spamassassin").glob("*/*/*"))]
    random.Random(0).shuffle(mail)
    return mail


@cache
def _newsletters():
    """None is spam, so for training their senders are dealt into two classes."""
    messages = [file.read_bytes() for file in sorted(Path("newsletters/ham").iterdir())]
    senders = (re.search(rb"(?mi)^from:.*", message)[0] for message in messages)
    return [(("ham", "spam")[crc32(s) % 2], m) for s, m in zip(senders, messages, strict=True)]


@cache
def _reviews():
    return [text for _, text in _rows("mr/train.csv") + _rows("mr/test.csv")]


def _copies(mail):
    """The messages over and over, each copy with a header and a last line of its own."""
    for number, (label, message) in enumerate(cycle(mail)):
        copy = re.sub(rb"(\r?\n)(?=\r?\n)", rb"\1X-Copy: %d\1" % number, message, count=1)
        yield label, copy + b"\n%d\n" % number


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


def _few(name, pairs, count):
    """Class folders with the first few of each class."""
    for label in {label for label, _ in pairs}:
        Path(name, label).mkdir(parents=True)
        for number, text in enumerate([text for own, text in pairs if own == label][:count]):
            Path(name, label, str(number)).write_text(text, "latin-1")


def _lines(path, lines):
    Path(path).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def _many_classes(path, classes):
    numbered = zip(cycle(range(classes)), _reviews() * 3, strict=False)
    _lines(path, (f"__label__c{n} {text} item{n}" for n, text in islice(numbered, 3 * classes)))


def _tagged(path, questions):
    """One to three questions a text. A question's tag is its intent, cut in three by its start."""
    chance = random.Random(0)
    intents = sorted({intent for intent, _ in questions})

    def tag(intent, question):
        return f"tag{(3 * intents.index(intent) + crc32(question[:3].encode()) % 3) % TAGS}"

    with open(path, "w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["label", "text"])
        for _ in range(TAGGED_TEXTS):
            asked = chance.sample(questions, chance.randint(1, 3))
            tags = sorted({tag(*pair) for pair in asked})
            rows.writerow([",".join(tags), " ".join(question for _, question in asked)])


def _rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))[1:]


def _fasttext_text(path, pairs):
    lines = [f"__label__{label} {' '.join(text.lower().split())}" for label, text in pairs]
    random.Random(0).shuffle(lines)
    _lines(path, lines)


def _table(path):
    chance = np.random.default_rng(0)
    classes = chance.integers(3, size=ROWS)
    words = np.array(["north", "south", "east", "west", "inner", "outer", "upper", "lower"])
    columns = {f"amount_{n}": chance.normal(classes * n / 5 + 20, 2).round(2) for n in range(6)}
    columns |= {f"kind_{n}": words[classes + chance.integers(6, size=ROWS)] for n in range(3)}
    pd.DataFrame(columns | {"label": words[classes]}).to_csv(path, index=False)
