"""Made-up mail, Maildirs and a running server, for the tests of delivery."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from copy import copy
from functools import cache
from itertools import count

import pytest
from conftest import made_up
from support import saved

import nbcli

DAY = 24 * 60 * 60
_numbers = count()


def start_again():
    """So that a test's mail does not depend on which tests ran before it."""
    global _numbers
    _numbers = count()


def letter(text, number=None, sender=None):
    number = next(_numbers) if number is None else number
    sender = sender or f"someone+{number}@example.org"
    header = f"From: {sender}\nMessage-ID: <{number}@example.org>\nSubject: hello\n"
    return f"{header}\n{text}\n".encode()


def _text(label, seed):
    return " ".join(text for _, text in made_up(3, [label], seed, own_share=0.6))


def ham(sender=None):
    return letter(_text("ham", 1000 + next(_numbers)), sender=sender)


def spam(sender=None):
    return letter(_text("spam", 1000 + next(_numbers)), sender=sender)


def bill(sender="billing@power.example"):
    return letter(_text("bill", 1000 + next(_numbers)), sender=sender)


def sent(to, sender="me@example.org", number="mine"):
    return f"From: {sender}\nTo: {to}\nMessage-ID: <{number}@example.org>\n\nhello\n".encode()


def _training(size):
    labels = ["ham", "spam"] * (size // 2)
    return [(label, letter(_text(label, seed), f"t{seed}")) for seed, label in enumerate(labels)]


TRAINING = _training(40)


@cache
def _model(ham_label, spam_label, size):
    names = {"ham": ham_label, "spam": spam_label}
    return saved(nbcli.train([(names[label], message) for label, message in _training(size)]))


def give_model(nb, ham="ham", spam="spam", size=40):
    return nb.write("nb-model.json", _model(ham, spam, size))


def learned_as(nb, message):
    """The label under which the model knows the message, or None."""
    model = nbcli.load(nb.folder / "nb-model.json")
    return next((c for c in model.labels if copy(model).learn(c, message).unchanged), None)


def scored_between(nb, least, most):
    """A message whose probability of spam is in this range."""
    model = nbcli.load(nb.folder / "nb-model.json")
    for seed in range(2000):
        words = _text("ham", seed).split()[: seed % 9] + _text("spam", seed).split()[: seed % 40]
        message = letter(" ".join(words))
        result = model.classify(message, threshold=0)
        if result.confident and least <= result.probabilities["spam"] <= most:
            return message
    raise AssertionError(f"no message scores from {least} to {most}")


def needs(*programs):
    """Skips a test whose programs are missing, except under `.ci/run`, which installs them."""
    path = os.environ["PATH"] + ":/usr/sbin"
    missing = [str(program) for program in programs if not shutil.which(program, path=path)]
    is_skipped = bool(missing) and "REQUIRE_MAIL_PROGRAMS" not in os.environ
    return pytest.mark.skipif(is_skipped, reason=f"not installed: {', '.join(missing)}")


class Box:
    """A Maildir, used as a mail reader would."""

    def __init__(self, path):
        self.path = path
        for part in "tmp", "new", "cur":
            (path / part).mkdir(parents=True, exist_ok=True)

    def put(self, message, flags=None, days_old=0, name=None):
        name = name or f"{next(_numbers)}.test"
        path = self.path / (f"new/{name}" if flags is None else f"cur/{name}:2,{flags}")
        path.write_bytes(message)
        os.utime(path, (when := time.time() - days_old * DAY, when))
        return path

    def files(self):
        return sorted([*self.path.glob("new/*"), *self.path.glob("cur/*")])

    def messages(self):
        return sorted(path.read_bytes() for path in self.files())

    def file_of(self, message):
        (path,) = [path for path in self.files() if path.read_bytes() == message]
        return path

    def drag(self, message, other, flags="S"):
        path = self.file_of(message)
        return path.rename(other.path / "cur" / f"{path.name.partition(':')[0]}:2,{flags}")

    def read(self, message):
        self.drag(message, self)

    def age(self, days):
        for path in self.files():
            os.utime(path, (when := path.stat().st_mtime - days * DAY, when))


@contextmanager
def serving(nb, *arguments):
    """The server's process, once it listens. `greeting` is what it said then."""
    with nb.start("serve", *arguments, stderr=subprocess.PIPE) as server:
        try:
            server.greeting = server.stderr.readline().decode()
            assert server.greeting.startswith("Serving"), server.greeting
            yield server
        finally:
            server.terminate()


def with_startup_code(nb, code):
    """The environment in which Python runs this before nb, to make a fault."""
    return {"PYTHONPATH": str(nb.write("faults/sitecustomize.py", code).parent)}
