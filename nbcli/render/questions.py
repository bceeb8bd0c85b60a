"""A question of `nb label`, as a terminal's screen and as JSON."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nbcli.decision import accuracy_interval
from nbcli.documents import TEXT_COLUMN_BREAK, Batch
from nbcli.methods.data import Estimate
from nbcli.render import fitted, percent, plural, visible
from nbcli.render.screen import QUIET, STRONG, Line, Screen, Section, Styled
from nbcli.results import Explanation

_GUESSES = 5  # in JSON
_MARKED, _FAINTEST = 8, 0.25  # words that are highlighted, and their share of the strongest weight
_TINTS = ("cyan", "yellow")  # of the best class, and of the runner-up
_LEAST_ROWS, _WIDEST = 5, 100  # of the document


class Question(NamedTuple):
    """A document to label, with what the model makes of it so far."""

    key: int
    document: Batch
    place: str
    cells: Mapping[str, str]  # by column
    text_columns: Sequence[str]
    is_random: bool
    is_test: bool  # It is one of the random ones that measure the accuracy.
    answers: int  # so far
    explanation: Explanation | None = None
    estimate: Estimate | None = None
    is_rough: bool = True  # The model has too few documents for its probabilities to mean much.

    @property
    def guesses(self) -> dict[str, float]:
        """The classes' probabilities, the likeliest first."""
        result = self.explanation and self.explanation.result
        return {label: result.probabilities[label] for label in result.ranked()} if result else {}

    @property
    def values(self) -> dict[str, str]:
        """A row's categories and numbers."""
        return {name: cell for name, cell in self.cells.items() if name not in self.text_columns}


def question_object(question: Question) -> dict[str, object]:
    """What `nb label -f json` prints."""
    accuracy = None
    if estimate := question.estimate:
        low, high = accuracy_interval(estimate.accuracy, estimate.documents)
        accuracy = {"estimate": estimate.accuracy, "low": low, "high": high}
        accuracy["documents"] = estimate.documents
    guesses = list(question.guesses.items())[:_GUESSES]
    return {
        "source": question.document.sources[0],
        "text": "\n".join(question.cells[name] for name in question.text_columns),
        "guesses": [{"label": label, "probability": chance} for label, chance in guesses],
        "accuracy": accuracy,
        "random": question.is_random,
        "values": question.values,
    }


def accuracy_text(estimate: Estimate | None) -> str:
    """Such as `accuracy about 90% (74% to 97%)`."""
    if estimate is None:
        return "too soon to tell the accuracy"
    low, high = accuracy_interval(estimate.accuracy, estimate.documents)
    return f"accuracy about {estimate.accuracy:.0%} ({low:.0%} to {high:.0%})"


def menu_lines(screen: Screen, question: Question, menu: Sequence[tuple[str, str]]) -> list[Line]:
    """Each key with its class, in the colour of the words that speak for it."""
    guesses = {} if question.is_rough else question.guesses
    sides = question.explanation.sides if question.explanation else ()
    tints, rows = dict(zip(sides, _TINTS, strict=False)), []
    for key, label in menu:
        name = Styled(fitted(label, screen.width - 14), tints.get(label, ""))
        rows.append(
            (Styled(key, STRONG), name, percent(guesses[label]) if label in guesses else "")
        )
    bars = [guesses.get(label, 0) for _, label in menu]
    colours = [tints.get(label, QUIET) for _, label in menu]
    return screen.laid_out([Section("", rows=rows, align="><>", bars=bars, tints=colours)])


def frame(
    screen: Screen, question: Question, footer: Sequence[Line], top: int
) -> tuple[list[Line], int]:
    """A whole screen, with the document from its row `top` on; and `top`, kept within bounds."""
    width = min(screen.width, _WIDEST)
    why = "drawn at random" if question.is_random else "a close call"
    done = Styled(plural(question.answers, "label"), STRONG)
    ending = fitted(visible(question.place)[::-1], width - len(why) - 2)[::-1]  # It has the name.
    place = Styled(f"{ending}, {why}", QUIET)
    header: list[Line] = [[done, f", {accuracy_text(question.estimate)}"], [place], []]
    rows = screen.wrapped(_highlighted(question), width)
    room = max(screen.height - len(header) - len(footer) - 1, 1)
    top = max(min(top, len(rows) - room), 0)
    shown = rows[top : top + room]
    below = len(rows) - top - len(shown)
    rule = f"── {plural(below, 'more line')}: ↓ " * bool(below)
    padding: list[Line] = [[]] * (min(_LEAST_ROWS, room) - len(shown))
    return [*header, *shown, *padding, [Styled(rule.ljust(width, "─"), QUIET)], *footer], top


def _highlighted(question: Question) -> Line:
    text, fields = question.document.contents()[0]
    facts = [*question.values.items(), *(field for field in fields if field[0] == "from")]
    line = [Styled(f"{name}: {visible(value)}\n", QUIET) for name, value in facts]
    parts = question.explanation.contributions if question.explanation else ()
    words = [part for part in parts if part.kind == "word" and part.weight][:_MARKED]
    spans = [
        (start, end, f"bold underline {_TINTS[word.weight < 0]}")
        for word in words
        if abs(word.weight) >= _FAINTEST * abs(words[0].weight)
        for start, end in word.spans.tolist()
    ]
    done = 0
    for start, end, style in sorted(spans):
        if start >= done:
            line += [Styled(text[done:start]), Styled(text[start:end], style)]
            done = end
    is_cut = len(text) < sum(len(question.cells[name]) for name in question.text_columns)
    line += [Styled(text[done:]), Styled("\n(The rest is not shown.)" * is_cut, QUIET)]
    return [Styled(piece.replace(TEXT_COLUMN_BREAK, "\n\n"), style) for piece, style in line]
