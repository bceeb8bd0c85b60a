"""What `nb classify` prints, and in which order. Workers render their own share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Indexes
from nbcli.decision import Results, Threshold
from nbcli.documents import Batch, Sheet, Watcher
from nbcli.documents.parsed import identities
from nbcli.errors import InputError
from nbcli.model import Model
from nbcli.readers.given import Documents
from nbcli.render.verdicts import Printer


class _Candidate(NamedTuple):
    certainty: float
    identity: int
    text: bytes | Sheet


class _Printout(NamedTuple):
    """What a batch comes to."""

    documents: int
    kept: int
    header: bytes | Sheet = b""
    text: bytes | Sheet = b""
    text_if_alone: bytes = b""
    candidates: Sequence[_Candidate] = ()


class Listing:
    """`wanted` verdicts are kept, or all if none are named. Without a printer it only counts."""

    def __init__(
        self,
        model: Model,
        threshold: Threshold,
        wanted: Sequence[str],
        least_sure: int | None,
        printer: Printer | None,
    ) -> None:
        self._model, self._threshold, self._wanted = model, threshold, wanted
        if wanted:  # A mistyped one is refused before any input is waited for.
            model.classify_many([], threshold).among(wanted)
        self._least_sure, self._printer = least_sure, printer
        self.kept = 0  # documents

    def pieces(
        self, documents: Documents, jobs: int | None, watch: Watcher
    ) -> Iterator[bytes | Sheet]:
        """The header, and then the rest as it comes."""
        pages = self._alike(self._model.stream(documents, self._page, self._threshold, jobs, watch))
        rest = self._least_sure_first if self._least_sure else _texts
        for first in pages:
            yield first.header
            yield from rest(chain([first], pages))

    def _page(self, batch: Batch, results: Results) -> _Printout:
        printer = self._printer
        kept = results.among(self._wanted).nonzero()[0] if self._wanted else np.arange(len(batch))
        if not (printer and len(batch)):
            return _Printout(len(batch), len(kept))
        page = _Printout(len(batch), len(kept), printer.header(batch, results))
        if self._least_sure:
            return page._replace(candidates=list(self._candidates(printer, batch, results, kept)))
        if len(kept) < len(batch):
            batch, results = batch.take(kept.tolist()), results.take(kept)
        if printer.format == "text" and page.documents == len(kept) == 1 and not batch.lines():
            page = page._replace(text_if_alone=printer.alone(results[0]))
        return page._replace(text=printer.several(batch, results))

    def _candidates(
        self, printer: Printer, batch: Batch, results: Results, kept: Indexes
    ) -> Iterator[_Candidate]:
        """Copies of a document need only one label, and a blank line none."""
        keys = identities(batch)
        contents, has_cells = batch.contents(), bool(batch.numbers() or batch.categories())
        kept = np.sort(kept[np.unique(keys[kept], return_index=True)[1]])
        kept = kept[[has_cells or bool(contents[place].text.strip()) for place in kept.tolist()]]
        for place in kept[results.certainty[kept].argsort(kind="stable")][: self._least_sure]:
            text = printer.several(batch.take([int(place)]), results[place : place + 1])
            yield _Candidate(results.certainty.item(place), keys.item(place), text)

    def _least_sure_first(self, pages: Iterable[_Printout]) -> Iterator[bytes | Sheet]:
        best: list[_Candidate] = []
        for page in pages:
            known = {candidate.identity for candidate in best}
            best += [candidate for candidate in page.candidates if candidate.identity not in known]
            best = sorted(best, key=lambda candidate: candidate.certainty)[: self._least_sure]
        yield from (candidate.text for candidate in best)

    def _alike(self, pages: Iterable[_Printout]) -> Iterator[_Printout]:
        """Those that have documents, which must fit under one header."""
        first = None
        for page in pages:
            self.kept += page.kept
            if page.documents:
                names = page.header.header if isinstance(page.header, Sheet) else page.header
                if (first := first or names) != names:
                    raise InputError("the sources have different columns; give one at a time")
                yield page


def _texts(pages: Iterator[_Printout]) -> Iterator[bytes | Sheet]:
    """A document gets the full form if it turns out to be the only one."""
    for first in pages:
        second = next(pages, None) if first.text_if_alone else None
        if second is None:
            yield first.text_if_alone or first.text
        yield from (page.text for page in chain([first, second] if second else [], pages))
