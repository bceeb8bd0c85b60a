"""Note in an account's record what `nb learn`, `nb forget` and TELL were given."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from nbcli import store
from nbcli.delivery.account import followed, opened
from nbcli.delivery.log import MOST_LINES, log_line
from nbcli.delivery.rule import FORGET, TOLD, Row
from nbcli.delivery.stores import Fail
from nbcli.documents import Content, Parcel
from nbcli.documents.parsed import identities
from nbcli.errors import NbError
from nbcli.readers import Reader
from nbcli.readers.imap import Login


class KeepingReader(Reader):
    """Adds its parcels to `kept`, since a pipe cannot be read again."""

    kept: list[Parcel] | None = None

    def parcels(self) -> Iterator[Parcel]:
        for parcel in super().parcels():
            if self.kept is not None:
                self.kept.append(parcel)
            yield parcel


@contextmanager
def telling(
    model_path: str, label: str | None, why: str, fail: Fail
) -> Iterator[list[Parcel] | None]:
    """Around a change to the model. If that follows any account, gives a list for the parcels."""
    with ExitStack() as stack:
        accounts = []
        for address in sorted(followed(model_path)):
            # The lesson stands, even with the mail out of reach.
            with suppress(OSError, NbError):
                accounts.append(stack.enter_context(opened(address, model_path, Login(), fail)))
                accounts[-1].look(store.load(model_path).counts, jobs=1)
        parcels: list[Parcel] = []
        yield parcels if accounts else None
        told: dict[int, Content] = {}
        for batch in (parcel.open() for parcel in parcels):
            contents = (Content("", content.fields) for content in batch.contents())
            told.update(zip(identities(batch).tolist(), contents, strict=True))
        what = f"learned as {label}" if label else "forgotten"
        lines = [log_line(what, why, content if label else None) for content in told.values()]
        if len(lines) > MOST_LINES:
            lines = [log_line(f"{len(lines):,} {what}", why)]
        for account in accounts:
            rows = account.record.rows
            for key in told:
                row = rows.get(key, Row()) if label else Row(facts=rows.get(key, Row()).facts)
                place = account.copies[key].folder.id if key in account.copies else ""
                rows[key] = row._replace(place=place, facts=row.facts | TOLD, told=label or FORGET)
            account.record.save(is_run=False)
            if not label:
                account.log.scrub(told.values())
                account.store.keep_only(rows.keys() - told.keys())
            account.log.add(lines)
