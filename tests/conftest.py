"""Tests drive the installed `nb`, each in a folder of its own."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

# As in the command: with more threads a fit can differ in its last digit.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "sample_data"
BIN = Path(sys.executable).parent


class Nb:
    def __init__(self, folder):
        self.folder = folder
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("NB_")}
        self.env["PATH"] = f"{BIN}{os.pathsep}{self.env['PATH']}"

    def __call__(self, *arguments, stdin=b"", status=0, env=None, **options):
        """Run nb and check its exit status. `out` and `err` are its output as text."""
        return self._run([BIN / "nb", *map(str, arguments)], stdin, status, env, options)

    def shell(self, line, stdin=b"", status=0, env=None, **options):
        return self._run(["bash", "-o", "pipefail", "-c", line], stdin, status, env, options)

    def start(self, *arguments, **options):
        command = [BIN / "nb", *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.env, **options)

    def json(self, *arguments, **options):
        """The objects that the command prints with -f json."""
        return list(map(json.loads, self(*arguments, "-f", "json", **options).stdout.splitlines()))

    def refuses(self, *arguments, **options):
        """The short message with which the command fails."""
        message = self(*arguments, status=2, **options).err
        assert 1 <= len(message.splitlines()) <= 2, message
        assert "a fault in nb" not in message
        return message

    def model(self, name="nb-model.json"):
        return json.loads((self.folder / name).read_bytes())

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def corpus(self, pairs, name="corpus"):
        for number, (label, text) in enumerate(pairs):
            self.write(f"{name}/{label}/{number}.txt", text)
        return name

    def _run(self, command, stdin, status, env, options):
        run = subprocess.run(
            command,
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            cwd=self.folder,
            env=self.env | (env or {}),
            timeout=120,
            **options,
        )
        run.out, run.err = (data.decode(errors="replace") for data in (run.stdout, run.stderr))
        assert "Traceback" not in run.err, run.err
        assert status is None or run.returncode == status, run.err
        return run


@pytest.fixture(autouse=True)
def _same_mail_in_any_order():
    if post := sys.modules.get("post"):
        post.start_again()


@pytest.fixture
def nb(tmp_path):
    return Nb(tmp_path)


def made_up(count, labels=("ham", "spam"), seed=0, own_share=0.3):
    """Seeded (label, text) pairs: common words, mixed with some that are the class's own."""
    chance = random.Random(seed)

    def word(prefix, kinds):
        number = int(kinds ** chance.random())
        return prefix + "".join("bcdfghklmn"[int(digit)] + "a" for digit in str(number))

    def text(label):
        return " ".join(
            word(label, 60) if chance.random() < own_share else word("o", 400)
            for _ in range(chance.randint(6, 24))
        )

    return [(label := labels[number % len(labels)], text(label)) for number in range(count)]
