"""Models and documents that several test files need, made without starting a process."""

import json
import random
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from conftest import SAMPLES, made_up

import nbcli

SPAM = "Congratulations! Click here now to claim your free cash prize."
HAM = "Could you look at the notes before our meeting on Thursday? Thanks"
FOREIGN = "zzyzx qwfp"
_COUNTED = ("classes", "vocabulary_size", "words", "views", "counts", "ledger", "columns")


def saved(model):
    """The bytes of a model's file."""
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.json"))
        return path.read_bytes()


def counts_of(model):
    """The counts and the ledger, of a model or of its file's JSON."""
    whole = model if isinstance(model, dict) else json.loads(saved(model))
    return {name: whole.get(name) for name in _COUNTED}


def documents_of(model):
    return {label: entry["documents"] for label, entry in counts_of(model)["classes"].items()}


@cache
def sample_model(source="mail"):
    return saved(nbcli.train(nbcli.read(SAMPLES / source, labelled=True)))


@cache
def large_model():
    """Large enough to be read from its file a block at a time."""
    data = saved(nbcli.train(made_up(3000)))
    assert len(data) > 1 << 20
    return data


def with_model(nb, source="mail"):
    """Give the folder a model of sample data, and return its path."""
    return nb.write("nb-model.json", sample_model(source))


def made_up_rows(count, seed=0):
    """Seeded (label, row) pairs with a text, a category and a number that is sometimes missing."""
    chance = random.Random(seed)

    def row(label, text):
        size = round(chance.gauss(10 + 3 * (label == "spam"), 2), 1)
        colour = chance.choice(["red", "green", "blue" if label == "spam" else "red"])
        return {"text": text, "colour": colour, "size": size if chance.random() < 0.9 else None}

    return [(label, row(label, text)) for label, text in made_up(count, seed=seed)]


def labelled_lines(pairs):
    return "".join(f"__label__{label} {text}\n" for label, text in pairs)
