"""`nb label` in a terminal: one key to answer, skip, undo or quit."""

from __future__ import annotations

import os
import re
import select
import termios
import tty
from codecs import getincrementaldecoder
from collections.abc import Iterator
from contextlib import contextmanager

from nbcli.documents.labels import label_key
from nbcli.errors import InputError
from nbcli.labelling import Labelling
from nbcli.render import fitted
from nbcli.render.questions import Question, frame, menu_lines
from nbcli.render.screen import BAD, QUIET, STRONG, Line, Screen, Styled

_DIGITS = "123456789"
_KEY = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|O.)|.", re.DOTALL)
_ENTER, _ESCAPE, _ERASE, _LEAVE = ("\r", "\n"), "\x1b", ("\x7f", "\b"), ("\x03", "\x04")
_ARROWS = {"\x1b[A": -1, "\x1bOA": -1, "\x1b[B": 1, "\x1bOB": 1}
_MOVES = _ARROWS | {"\t": 1, "\x1b[5~": -10, "\x1b[6~": 10}  # Tab, Page Up and Page Down
_RESIZED = ""
_CURSOR = Styled(" ", "reverse")


def ask_in_terminal(labelling: Labelling, screen: Screen) -> None:
    """Until the user quits, or no document is left."""
    with _keyboard() as keys, screen.whole():
        dialogue = _Dialogue(labelling, screen)
        while question := dialogue.question:
            dialogue.draw(question)
            key = next(keys)
            if key in _LEAVE or (key == "q" and dialogue.typed is None):
                return
            try:
                dialogue.press(key, question)
            except InputError as error:
                dialogue.status = Styled(str(error), BAD)


class _Dialogue:
    """What is on the screen: a question, and either its menu or a search for a class."""

    def __init__(self, labelling: Labelling, screen: Screen) -> None:
        self._labelling, self._screen = labelling, screen
        self._show(labelling.question(), "")

    def _show(self, question: Question | None, status: str) -> None:
        self.question, self.status = question, Styled(status, QUIET)
        self.typed: str | None = None if self._labelling.classes else ""  # None outside a search
        self._top = self._chosen = 0

    def press(self, key: str, question: Question) -> None:
        choices = self._choices(question)
        if self.typed is not None:
            self._type(key, question, choices)
        elif key in _ENTER and question.guesses:
            self._answer(question, _best(question))
        elif label := dict(zip(_DIGITS, choices, strict=False)).get(key):
            self._answer(question, label)
        elif key == "s":
            self._answer(question, "")
        elif key == "u":
            undone = self._labelling.undo()
            self._show(undone or question, "Taken back." if undone else "Nothing to undo.")
        elif key == "/":
            self.typed, self._chosen = "", 0
        else:
            self._top += _MOVES.get(key, 0)

    def draw(self, question: Question) -> None:
        choices, screen = self._choices(question), self._screen
        if self.typed is None:
            menu = list(zip(_DIGITS, choices, strict=False))
            keys = {"Enter": fitted(_best(question), 20)} if question.guesses else {}
            keys |= {"/": "other class", "s": "skip", "u": "undo", "q": "quit"}
            prompt: Line = [self.status]
        else:
            menu = [(">" if at == self._chosen else " ", c) for at, c in enumerate(choices)]
            is_new = choices and self._labelling.is_new(choices[self._chosen])
            keys = {"Enter": "add this class" if is_new else "choose", "↑↓": "move", "Esc": "back"}
            keys = keys if choices else {"Type": "the name of its class", "Esc": "skip or quit"}
            prompt = ["Class: ", Styled(self.typed, STRONG), _CURSOR, " ", self.status]
        hints = [
            c for k, does in keys.items() for c in (Styled(k, STRONG), Styled(f" {does}   ", QUIET))
        ]
        footer = [*menu_lines(screen, question, menu), [], hints, prompt]
        lines, self._top = frame(screen, question, footer, self._top)
        screen.fill(lines)

    def _choices(self, question: Question) -> list[str]:
        """A few classes keep their keys. Of many, the likeliest get them."""
        classes, guesses = self._labelling.classes, question.guesses
        if len(classes) > len(_DIGITS):
            classes.sort(key=lambda label: -guesses.get(label, 0))
        if not (typed := " ".join((self.typed or "").split())):
            return classes[: len(_DIGITS)]
        key = label_key(typed)
        same = [c for c in classes if label_key(c) == key]
        like = [c for c in classes if c not in same and all(w in label_key(c) for w in key.split())]
        like.sort(key=lambda label: not label_key(label).startswith(key))
        return [*same, *like[: len(_DIGITS) - 1], *[typed] * (not same)]

    def _type(self, key: str, question: Question, choices: list[str]) -> None:
        typed, self.status = self.typed or "", Styled("")
        if key in _ENTER and choices:
            self._answer(question, choices[self._chosen])
        elif key == _ESCAPE:
            self.typed = None
        elif key in _MOVES:
            self._chosen = (self._chosen + _MOVES[key]) % max(len(choices), 1)
        elif key in _ERASE or (key and key.isprintable()):
            self.typed, self._chosen = typed[:-1] if key in _ERASE else typed + key, 0

    def _answer(self, question: Question, label: str) -> None:
        self._labelling.answer(question, label, new_class=True)
        self._show(self._labelling.question(), f"The last one: {label or 'skipped'}.")


def _best(question: Question) -> str:
    """The likeliest class or, of several labels, those that are likelier than not."""
    guesses = question.guesses
    has_several = question.explanation and question.explanation.result.labels is not None
    likely = [label for label, chance in guesses.items() if has_several and chance > 0.5]
    return ", ".join(likely) or next(iter(guesses))


@contextmanager
def _keyboard() -> Iterator[Iterator[str]]:
    """Keys from the terminal itself, since the documents may have come through standard input."""
    with open("/dev/tty", "rb", 0) as terminal:
        modes = termios.tcgetattr(terminal)
        try:
            tty.setraw(terminal.fileno())
            yield _keys(terminal.fileno())
        finally:
            termios.tcsetattr(terminal, termios.TCSAFLUSH, modes)


def _keys(terminal: int) -> Iterator[str]:
    decoder, size = getincrementaldecoder("utf-8")("ignore"), os.get_terminal_size(terminal)
    while True:
        if select.select([terminal], [], [], 0.2)[0]:
            yield from _KEY.findall(decoder.decode(os.read(terminal, 1024) or b"\x04"))
        elif size != (size := os.get_terminal_size(terminal)):
            yield _RESIZED
