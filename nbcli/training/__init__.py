"""Labelled documents to a model: count them all, then calibrate on a held-out sample."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from nbcli.counts import Counts
from nbcli.documents import Progress, Schema, Source, Watcher, silently, strictly
from nbcli.documents.labels import as_classes, class_names, class_numbers, scores_for, shown_class
from nbcli.documents.parsed import ParsedBatch
from nbcli.errors import InputError
from nbcli.methods import Settings
from nbcli.methods.data import ModelData
from nbcli.parallel import map_batches
from nbcli.readers.given import Documents, unlabelled_source
from nbcli.training.counting import accumulated
from nbcli.training.finishing import finish
from nbcli.training.near_copies import Families, Prints


def parse_all(source: Source, jobs: int | None, watch: Watcher = strictly) -> ParsedBatch:
    """Bring all the documents into memory."""
    corpus = ParsedBatch.joined(list(map_batches(ParsedBatch.of, source.parcels(), jobs, watch)))
    corpus.schema = source.schema
    return corpus


def train(
    source: Source,
    settings: Settings,
    jobs: int | None = None,
    watch: Watcher = strictly,
    progress: Progress = silently,
    pile: Documents | None = None,
    inspect: Callable[[Counts, ParsedBatch], None] | None = None,
    keep: Callable[[Prints], None] = lambda prints: None,
) -> ModelData:
    """`pile` is unlabelled documents to learn from too.

    `inspect` is given the counts and a sample, and `keep` the documents' min-hashes.
    """
    data = ModelData.empty(settings)
    if data.method.fit and pile is not None:
        raise InputError(f"--unlabeled does not go with --method {settings.method}; drop one")
    data = data.with_encoder()
    everything = parse_all(source, jobs, watch) if data.method.fit else None
    if everything is None:
        encoded = partial(data.encoded, jobs=jobs, progress=progress)
        accumulator = accumulated(source, data, data.processes(jobs), watch, encoded, sampling=True)
    else:
        accumulator = accumulated(
            data.encoded(everything, jobs, progress), data, jobs, sampling=True
        )
    counts = accumulator.counts()
    # Only now is it known whether `bug, ui` is one label or two.
    data = data._replace(settings=data.settings.fitting(counts.labels))
    several = data.settings.multi_label
    if several and pile is not None:
        raise InputError("--unlabeled needs one label a document; drop it, or give --single-label")
    names = as_classes(counts.labels, several)
    counts = counts.regrouped(classes := class_names(names), class_numbers(names, classes))
    _require_classes(classes)
    if counts.vectors and not counts.vectors.documents.any():
        raise InputError("--encoder needs text; name a table's text column with --text, or drop it")
    families = Families.among(prints := accumulator.prints(), counts.ledger)
    keep(prints)
    sampled = families.joined(accumulator.reservoir.documents(scores_for(classes)))
    everything = everything and families.joined(everything)
    for documents in filter(None, (sampled, everything)):
        documents.labels = as_classes(documents.labels, several)
    if inspect:
        inspect(counts, sampled)
    data = data._replace(schema=source.schema or Schema()).starting_from(counts)
    data = families.counted_in(data)
    supervised = finish(data, sampled, everything, jobs, progress)
    finished = supervised.data
    if pile is not None:
        from nbcli.training.unlabelled import learn_from_pile

        documents = parse_all(unlabelled_source(pile, data.schema), jobs, watch)
        finished = learn_from_pile(data, supervised, sampled, documents, jobs, progress)
    return finished._replace(counts=finished.counts._replace(ledger=counts.ledger))


def _require_classes(labels: Sequence[str]) -> None:
    if len(labels) < 2:
        found = f"only one class, '{shown_class(labels[0])}'" if labels else "no labelled documents"
        raise InputError(
            f"found {found}, and training needs two or more classes; give a folder with a "
            "subfolder for each class (corpus/spam/, corpus/ham/), or spam=PATH ham=PATH"
        )
