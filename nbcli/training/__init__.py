"""Labelled documents to a model: count them all, then calibrate on a held-out sample."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from nbcli.corpus import Corpus
from nbcli.counts import Counts
from nbcli.documents import Parcel, Receipt, Schema, Watcher, strictly
from nbcli.errors import InputError
from nbcli.parallel import in_order
from nbcli.progress import Progress, silently
from nbcli.settings import FITTED_METHODS, Settings
from nbcli.state import State
from nbcli.training.counting import count_parcels
from nbcli.training.finishing import finish

# Unlabelled documents, which can be read only once the model's columns are known.
Pile = Callable[[Schema], Iterable[Parcel]]


def read_corpus(parcels: Iterable[Parcel], jobs: int | None, watch: Watcher = strictly) -> Corpus:
    """Parse all the documents into memory."""

    def read(parcel: Parcel) -> tuple[Receipt, Corpus]:
        corpus = Corpus.of(parcel.open())
        return Receipt.of(parcel, corpus), corpus

    parts = []
    for receipt, corpus in in_order(read, parcels, jobs):
        watch(receipt)
        parts.append(corpus)
    return Corpus.joined(parts)


def train(
    parcels: Iterable[Parcel],
    settings: Settings,
    schema: Callable[[], Schema | None],
    jobs: int | None = None,
    watch: Watcher = strictly,
    progress: Progress = silently,
    pile: Pile | None = None,
) -> State:
    """`schema` is asked once the parcels have been read, since reading a table settles it."""
    state = State(settings.checked(), Schema(), Counts.empty())
    everything, counting_watch = None, watch
    if settings.method in FITTED_METHODS:
        if pile:
            raise InputError(f"--unlabeled does not go with --method {settings.method}; drop one")
        everything = read_corpus(parcels, jobs, watch)
        parcels, counting_watch = everything.parcels(), strictly
    counts, sampled = count_parcels(parcels, state.settings, jobs, counting_watch)
    _require_classes(counts.labels)
    state = state._replace(schema=schema() or Schema(), counts=counts)
    supervised = finish(state, sampled, everything, jobs, progress)
    if pile is None:
        return supervised.state
    from nbcli.training.unlabelled import learn_from_pile

    documents = read_corpus(pile(state.schema), jobs, watch)
    return learn_from_pile(state, supervised, sampled, documents, jobs, progress)


def _require_classes(labels: Sequence[str]) -> None:
    if len(labels) < 2:
        found = f"only one class, '{labels[0]}'" if labels else "no labelled documents"
        raise InputError(
            f"found {found}, and training needs two or more classes; give a folder with a "
            "subfolder for each class (corpus/spam/, corpus/ham/), or spam=PATH ham=PATH"
        )
