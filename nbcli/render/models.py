"""What a model holds, and what has just been done to it."""

from __future__ import annotations

from collections.abc import Mapping
from math import sqrt
from typing import TYPE_CHECKING

from nbcli.render.screen import QUIET, STRONG, Line, Styled, percent, plural, table
from nbcli.state import BLEND_DOCUMENTS, State

if TYPE_CHECKING:
    from nbcli.explanation.overview import Overview
    from nbcli.updating import Changes

_CLASSES_SUMMARISED = 25


def summary_lines(state: State, path: str) -> list[Line]:
    """After training, merging or pruning."""
    counts = state.counts
    classes = plural(len(counts.labels), "class", "classes")
    lines: list[Line] = [
        ["Saved ", Styled(path, STRONG), f": {plural(counts.size, 'document')} in {classes}."]
    ]
    if len(counts.labels) <= _CLASSES_SUMMARISED:
        sizes = zip(counts.labels, counts.documents.tolist(), counts.words.tolist(), strict=True)
        rows = [[label, f"{documents:,}", f"{words:,}"] for label, documents, words in sizes]
        width = 3 if counts.vocabulary_size else 2
        header = ["class", "documents", "words"][:width]
        lines += [[], *table(header, [row[:width] for row in rows], "<>>"[:width]), []]
    return [*lines, *_facts(state)]


def pile_line(state: State) -> Line:
    """What came of the unlabelled documents."""
    if guessed := state.counts.size - int(state.counts.ledger.values.sum()):
        used = plural(guessed, "unlabelled document")
        return [f"{used} helped, and are counted below under the classes guessed for them."]
    why = "did not help" if state.estimate else "cannot be checked with so few labels"
    return [f"The unlabelled documents {why}, so the supervised model is kept."]


def overview_lines(state: State, overview: Overview) -> list[Line]:
    header = ["class", "documents", "words", "most telling words"]
    rows = [
        [label, f"{documents:,}", f"{words:,}", " ".join(word for word, *_ in telling)]
        for label, (documents, words, telling) in overview.classes.items()
    ]
    width = 4 if overview.vocabulary_size else 2
    lines = [*table(header[:width], [row[:width] for row in rows], "<>><"[:width]), []]
    for name, kind, by_class in overview.columns:
        density = f", {overview.densities[name]}" if name in overview.densities else ""
        lines.append([Styled(name, STRONG), Styled(f" ({kind}{density})", QUIET)])
        lines += [*table([], [["  " + c, text] for c, text in by_class.items()], "<<"), []]
    return [*lines, *_facts(state)]


def overview_object(overview: Overview) -> dict[str, object]:
    classes = {
        label: {"documents": documents, "words": words, "telling": [w._asdict() for w in telling]}
        for label, (documents, words, telling) in overview.classes.items()
    }
    parts: Mapping[str, object] = {
        "classes": classes,
        "schema": overview.schema._asdict(),
        "columns": [column._asdict() for column in overview.columns],
        "estimate": overview.estimate and overview.estimate._asdict(),
    }
    whole = {**overview.settings._asdict(), **overview._asdict(), **parts}
    del whole["settings"]
    return whole


def changes_line(changes: Changes, state: State, unchanged: str = "already known") -> Line:
    words = "learned", "moved from another class", "forgotten", unchanged
    done = [f"{count:,} {word}" for count, word in zip(changes, words, strict=True) if count]
    if not any(changes[:3]):
        return [f"Nothing changed: {done[0] if done else 'no documents were found'}."]
    rough = state.pruned and (changes.moved or changes.forgotten)
    caveat = " It was pruned, so taking documents out is approximate." if rough else ""
    return [f"{', '.join(done)}. The model has {plural(state.counts.size, 'document')}.{caveat}"]


def _facts(state: State) -> list[Line]:
    counts = state.counts
    facts = [["method", _method(state)]]
    if counts.vocabulary_size:
        features = plural(counts.feature_count, "feature") + (", pruned" if state.pruned else "")
        facts.append(["vocabulary", f"{plural(counts.vocabulary_size, 'word')} ({features})"])
    if state.schema.text not in ((), ("text",)):
        facts.append(["text from", ", ".join(state.schema.text)])
    if state.densities:
        facts.append(["densities", ", ".join(f"{n} {d}" for n, d in state.densities.items())])
    facts.append(["accuracy", _accuracy(state)])
    return table([], [[Styled(name, QUIET), fact] for name, fact in facts], "<<")


def _method(state: State) -> str:
    settings = state.settings
    prior = f", {settings.prior} prior" if settings.prior else ""
    if state.is_blended:
        helped = state.fitted is not None and settings.method == "auto"
        return f"{settings.method}: a calibrated blend{', with unlabelled text' * helped}{prior}"
    textbook = f"alpha {settings.alpha:g}{prior}"
    if not settings.blends:
        return f"{settings.method}, {textbook}, uncalibrated"
    enough = plural(state.least_to_blend, "row" if state.schema.has_values else "document")
    return f"{settings.method}: under {enough}, the textbook multinomial ({textbook})"


def _accuracy(state: State) -> str:
    if state.estimate is None:
        few = state.counts.size < BLEND_DOCUMENTS
        return "too few documents to estimate" if few else "not estimated; nb eval measures it"
    documents, accuracy = state.estimate
    # Agresti and Coull's interval, which stays honest at 100% of a few.
    centre = (accuracy * documents + 2) / (documents + 4)
    margin = 2 * sqrt(centre * (1 - centre) / (documents + 4))
    span = f"{percent(max(centre - margin, 0))} to {percent(min(centre + margin, 1))}"
    when = " when trained" if state.updated or state.pruned else ""
    return f"about {percent(accuracy)} ({span}) on {documents:,} held-out documents{when}"
