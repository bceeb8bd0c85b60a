"""Keep the probabilities of an account's model true to the mail that arrives.

An update refits on what it has just learned, but of the mail that nb junks that is only the
mistakes. So the blend stays as it is until it can be fitted afresh, on all that was learned.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nbcli.delivery.account import Account, learned_labels
from nbcli.documents import silently
from nbcli.documents.parsed import ParsedBatch
from nbcli.methods.data import ModelData

_REGROWTH = 1.2  # of the model or of its smallest class, after which it is calibrated again
_LEAST_SAMPLED, MOST_SAMPLED = 50, 1000  # messages of a class


def calibrated(
    data: ModelData, before: ModelData, accounts: Sequence[Account], jobs: int | None
) -> ModelData:
    """`data` is the model that `before` became by the accounts' lessons."""
    if before.blend.fitted_at and before.counts.labels == data.counts.labels:
        # A refit on mistakes would make the model timid, now or at the next `nb learn`.
        sample = data.sample()
        sample = sample.take(np.isin(sample.keys, before.sample().keys))
        data = data._replace(blend=before.blend, sample=sample.itself)
    if len(data.counts.labels) < 2 or not data.is_blended or data.fitted is not None or data.pruned:
        return data
    smallest, records = int(data.counts.documents.min()), [account.record for account in accounts]
    is_outgrown = data.counts.size >= data.blend.fitted_at * _REGROWTH or any(
        smallest >= record.calibrated_at * _REGROWTH for record in records
    )
    if is_outgrown and (mail := _learned_mail(data, accounts, jobs)):
        from nbcli.training.finishing import finish

        data = finish(data, mail, None, jobs, silently).data
        for record in records:
            record.calibrated_at = smallest
    return data


def _learned_mail(
    data: ModelData, accounts: Sequence[Account], jobs: int | None
) -> ParsedBatch | None:
    """A sample of it, unless too little of some class is still there."""
    homes = {key: account for account in accounts for key in account.copies}
    learned = sorted(learned_labels(data.counts, homes).items())  # by hash, which shuffles
    sample: dict[int, str] = {}
    for label, size in zip(data.counts.labels, data.counts.documents.tolist(), strict=True):
        own = [key for key, held in learned if held == label]
        if len(own) < min(size / 4, _LEAST_SAMPLED):
            return None
        sample |= dict.fromkeys(own[:MOST_SAMPLED], label)
    parts = (a.parsed({k: sample[k] for k in sample if homes[k] is a}, jobs) for a in accounts)
    return ParsedBatch.joined([batch for part in parts for batch in part])
