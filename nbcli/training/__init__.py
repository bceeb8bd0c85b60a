"""Labelled documents to a model: count them all, then calibrate on a held-out sample."""

from __future__ import annotations

from collections.abc import Callable, Sequence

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
from nbcli.training.near_copies import Families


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
) -> ModelData:
    """A new model. `pile` is unlabelled documents, and `inspect` sees the counts and a sample."""
    data = ModelData.empty(settings)
    if data.method.fit and pile is not None:
        raise InputError(f"--unlabeled does not go with --method {settings.method}; drop one")
    data = data.with_encoder()
    everything = None
    if data.method.fit:
        everything = data.encoded(parse_all(source, jobs, watch), jobs, progress)
        accumulator = accumulated(everything, data, jobs, sampling=True)
    else:
        accumulator = accumulated(source, data, jobs, watch, progress, sampling=True)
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
    families = Families.among(accumulator.min_hashes(), counts.ledger)
    sampled = families.under_heads(accumulator.reservoir.documents(scores_for(classes)))
    everything = everything and families.under_heads(everything)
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
