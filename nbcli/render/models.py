"""What a model holds, and what has just been done to it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nbcli.decision import accuracy_interval
from nbcli.documents.labels import membership
from nbcli.methods.data import BLEND_DOCUMENTS, ModelData
from nbcli.render import percent, plural
from nbcli.render.screen import QUIET, STRONG, Line, Styled, table

if TYPE_CHECKING:
    from nbcli.explanation.overview import Overview
    from nbcli.training.updating import Changes

_CLASSES_SUMMARISED = 25
_FEW_LABELS = 100  # documents a class
_LOPSIDED = 2  # times as many documents in one class as in another


def summary_lines(data: ModelData, path: str) -> list[Line]:
    """After training, merging or pruning."""
    counts, labels = data.counts, data.labels
    sizes = [counts.documents, counts.words] if counts.vocabulary_size else [counts.documents]
    classes = f"in {plural(len(labels), 'class', 'classes')}"
    if data.settings.multi_label:
        sizes = [size @ membership(counts.labels, labels) for size in sizes]
        classes = f"with {plural(len(labels), 'label')}"
    held = f": {plural(counts.size, 'document')} {classes}."
    lines: list[Line] = [["Saved ", Styled(path, STRONG), held]]
    if len(labels) <= _CLASSES_SUMMARISED:
        caught = _caught(data)
        header = ["class", *["documents", "words"][: len(sizes)], "caught at 80%" if caught else ""]
        rows = [
            [label, *(f"{size[at]:,}" for size in sizes), caught.get(label, "")]
            for at, label in enumerate(labels)
        ]
        lines += [[], *table(header, rows, "<" + ">" * (len(header) - 1)), []]
    lines += _facts(data)
    is_small = counts.size < _FEW_LABELS * len(labels) and data.method.blends
    if is_small and counts.vocabulary_size and not data.encoder:
        tip = "With so few labels, English text is likely to gain from nb train --encoder english."
        lines += [[], [Styled(tip, QUIET)]]
    return lines


def pile_line(data: ModelData) -> Line:
    """What came of the unlabelled documents."""
    if guessed := data.counts.size - data.counts.ledger.size:
        used = plural(guessed, "unlabelled document")
        if data.estimate:
            return [f"{used} helped, and are counted below under the classes guessed for them."]
        return [f"{used} are counted below under guessed classes, with too few labels to check."]
    why = "did not help" if data.estimate else "are too unlike the labelled ones"
    return [f"The unlabelled documents {why}, so the supervised model is kept."]


def overview_lines(data: ModelData, overview: Overview) -> list[Line]:
    """The text of `nb info`."""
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
    return [*lines, *_facts(data)]


def overview_object(overview: Overview) -> dict[str, object]:
    """The settings stand among the other fields."""
    fields = overview._asdict()
    return {**fields.pop("settings")._asdict(), **fields}


def changes_line(changes: Changes, data: ModelData, unchanged: str = "already known") -> Line:
    """What learning, forgetting or an update has done."""
    words = "learned", "moved from another class", "forgotten", unchanged
    done = [f"{count:,} {word}" for count, word in zip(changes, words, strict=True) if count]
    if not any(changes[:3]):
        return [f"Nothing changed: {done[0] if done else 'no documents were found'}."]
    rough = data.pruned and (changes.moved or changes.forgotten)
    caveat = " It was pruned, so taking documents out is approximate." if rough else ""
    return [f"{', '.join(done)}. The model has {plural(data.counts.size, 'document')}.{caveat}"]


def _facts(data: ModelData) -> list[Line]:
    counts = data.counts
    facts = [["method", _method(data)]]
    if data.settings.multi_label:
        split = "split at , ; or | (--single-label keeps them whole)"
        facts.append(["labels", f"several a document, {split}"])
    if counts.vocabulary_size:
        features = plural(counts.feature_count, "feature") + (", pruned" if data.pruned else "")
        facts.append(["vocabulary", f"{plural(counts.vocabulary_size, 'word')} ({features})"])
    if encoder := data.encoder:
        facts.append(["encoder", f"{encoder.source} (checksum {encoder.checksum[:12]})"])
    if data.schema.text not in ((), ("text",)):
        facts.append(["text from", ", ".join(data.schema.text)])
    if data.densities:
        facts.append(["densities", ", ".join(f"{n} {d}" for n, d in data.densities.items())])
    facts.append(["accuracy", _accuracy(data)])
    return table([], [[Styled(name, QUIET), fact] for name, fact in facts], "<<")


def _method(data: ModelData) -> str:
    settings = data.settings
    prior = f", {settings.prior} prior" if settings.prior else ""
    if data.is_blended:
        helped = data.fitted is not None and not data.method.fit
        blend = f"a calibrated blend{', with unlabelled text' * helped}"
        if not (data.blend.fitted_at or data.label_fits):
            blend = "a blend, to be calibrated once it has learned a mix of its classes"
        return f"{settings.method}: {blend}{prior}"
    textbook = f"alpha {settings.alpha:g}{prior}"
    if not data.method.blends:
        return f"{settings.method}, {textbook}, uncalibrated"
    enough = plural(data.least_to_blend, "row" if data.schema.has_values else "document")
    return f"{settings.method}: under {enough}, the textbook multinomial ({textbook})"


def _caught(data: ModelData) -> dict[str, str]:
    """With lopsided classes, a model can be accurate and yet miss most of the rare one."""
    sizes = data.counts.documents
    if data.estimate is None or sizes.max() < _LOPSIDED * sizes.min():
        return {}
    return {
        label: f"{percent(caught / held_out)} ({caught:,} of {held_out:,})"
        for label, (held_out, caught) in data.estimate.caught.items()
        if held_out
    }


def _accuracy(data: ModelData) -> str:
    if data.estimate is None:
        few = data.counts.ledger.size < max(BLEND_DOCUMENTS, len(data.counts.labels) + 1)
        return "too few documents to estimate" if few else "not estimated; nb eval measures it"
    documents, accuracy = data.estimate.documents, data.estimate.accuracy
    span = " to ".join(map(percent, accuracy_interval(accuracy, documents)))
    when = " when trained" if data.updated or data.pruned else ""
    span += ", with every label right" if data.settings.multi_label else ""
    return f"about {percent(accuracy)} ({span}) on {documents:,} held-out documents{when}"
