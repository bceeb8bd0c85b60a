"""Mail accounts as a command line names them, and `nb train` on them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import click

from nbcli.cli import complain
from nbcli.delivery import released
from nbcli.delivery.account import Account, follow, followed, opened
from nbcli.delivery.calibrating import calibrated
from nbcli.delivery.following import AccountUpdate, MailReader
from nbcli.delivery.record import RECORD, Record
from nbcli.errors import InputError
from nbcli.readers import ReadOptions, maildir, split_source
from nbcli.readers.imap import is_url, parse_url, state_folder
from nbcli.render.mailboxes import folder_lines

if TYPE_CHECKING:
    from nbcli.cli.inputs import Report
    from nbcli.model import Model
    from nbcli.render.screen import Line
    from nbcli.training.updating import Changes


def account_of(path: str) -> str | None:
    """The address of the account that a path or a URL is a folder of, or that it holds."""
    if is_url(path):
        return parse_url(path).account
    box = maildir.maildir_of(path) or maildir.inbox_in(os.path.realpath(path))
    return box and maildir.inbox_of(box)


def is_model_named() -> bool:
    """By -m or by $NB_MODEL."""
    source = click.get_current_context().get_parameter_source("model_path")
    return source is not click.core.ParameterSource.DEFAULT


def mail_model(path: str, sources: Sequence[str]) -> str:
    """The model to use: `path`, or without -m perhaps the one last trained on the sources' account.

    cron starts in the home folder, which need not be where the user trained.
    """
    is_home = os.getcwd() == os.path.realpath(os.path.expanduser("~"))
    if is_model_named() or (os.path.exists(path) and (not is_home or followed(path))):
        return path
    named = (split_source(source)[1] for source in sources)
    folders = dict.fromkeys(os.path.dirname(p) if os.path.isfile(p) else p for p in named)
    for address in filter(None, map(account_of, folders)):
        home = state_folder(address) if is_url(address) else address
        noted = os.path.normpath(os.path.join(home, Record(home).model or released.model_of(home)))
        if os.path.isfile(noted):
            return noted
    return path


def _is_account(label: str | None, path: str, address: str) -> bool:
    """A Maildir that was picked out and labelled, such as a collection of spam, is a corpus."""
    if is_url(path):
        return parse_url(path).folder.upper() in ("", "INBOX")
    gets_mail = (
        os.path.basename(address).casefold() in maildir.INBOX_NAMES
        or os.path.exists(os.path.join(address, RECORD))
        or len(maildir.folders_of(address)) > 1
    )
    is_inbox = maildir.maildir_of(path) in (address, None) and not maildir.is_junk_name(address)
    return is_inbox and (not label or (gets_mail and bool(maildir.maildir_of(path))))


class TrainingSources(MailReader):
    """The sources of `nb train`. A folder of an account that is among them only gets its role."""

    def __init__(
        self, sources: Sequence[str], options: ReadOptions, model_path: str, is_update: bool
    ) -> None:
        self._model_path, self._is_update = model_path, is_update
        parts = {source: split_source(source) for source in sources if not options.lines}
        homes = {source: account_of(path) for source, (_, path) in parts.items()}
        self._was_following = followed(model_path)
        self._roles: dict[str, list[tuple[str | None, str]]] = {
            address: []
            for source, address in homes.items()
            if address
            and (
                _is_account(*parts[source], address)
                or (is_update and address in self._was_following)
            )
        }
        self._others = list(sources)
        for source, (label, path) in parts.items():
            # A name that is no path, or a Junk that is yet to be made, is the first account's.
            is_name = label and not (is_url(path) or os.path.lexists(path)) and path != "-"
            address = next(iter(self._roles), None) if is_name else homes[source]
            if address in self._roles:
                self._others = [other for other in self._others if other != source]
                self._roles[address] += [(label, path)] if label else []
        self._ignore = options.ignore
        self._accounts: list[Account] = []
        self._updates: list[AccountUpdate] = []
        super().__init__(self._others, options)

    @contextmanager
    def following(self, report: Report) -> Iterator[None]:
        """Around the whole change: from before the model's lock until it has been saved."""
        with ExitStack() as stack:
            for address in sorted(self._roles):
                account = opened(address, self._model_path, self._options.login, report.fail)
                self._accounts.append(stack.enter_context(account))
            self._assign_roles()
            is_known = self._was_following or any(
                a.record.model for a in self._accounts if not is_model_named()
            )
            if (
                self._is_update
                and self._accounts
                and is_known
                and not os.path.exists(self._model_path)
            ):
                complain(f"{self._model_path}: starting a new model, since the old one has gone")
            yield
            self._conclude()

    def look(self, model: Model, jobs: int | None, report: Report) -> None:
        """Find what the accounts have to teach."""
        self._before, self._jobs = model.data, jobs
        for account in self._accounts:
            account.look(model.data.counts, jobs, report.bar.update)
            for earlier in self._updates:  # Of two accounts that have a message, the first decides.
                for key in account.lessons.keys() & earlier.account.lessons.keys():
                    del account.lessons[key]
            self._updates.append(AccountUpdate(account, model, jobs))
            self.mail.append((account, self._updates[-1].labels()))

    def is_day_one(self) -> bool:
        """Whether there is only mail of one class, as when Junk is still empty."""
        labels = {label for _, labels in self.mail for label in labels.values()}
        if not (self._others or labels):
            raise InputError(f"{next(iter(self._roles))}: no read mail to learn from yet")
        return not self._others and len(labels) == 1

    def prepare(self, model: Model) -> None:
        """Once the model has had its lessons, and before it is saved."""
        if not self._before.labels:
            for update in self._updates:
                update.begin(model)
        if any(update.lessons for update in self._updates):
            model.data = calibrated(model.data, self._before, self._accounts, self._jobs)
        for update in self._updates:
            update.prepare(model, self._model_path)

    def counted(self, changes: Changes) -> Changes:
        """With the messages that were learned before, and so not read."""
        known = sum(len(u.account.learned.keys() - u.lessons.keys()) for u in self._updates)
        return changes._replace(unchanged=changes.unchanged + known)

    def summary(self) -> list[Line]:
        """What each folder is taken for."""
        return folder_lines([row for update in self._updates for row in update.summary()])

    def _assign_roles(self) -> None:
        """What `--ignore` names is a table's column only if no account has such a folder."""
        for account in self._accounts:
            account.assign(self._roles[account.store.address])
            for label, path in map(split_source, self._others):
                if label and os.sep not in path and path != "-" and account.has_folder(path):
                    inside = os.path.join(account.store.address, account.folder_id(path))
                    raise InputError(f"{path} is ambiguous; write ./{path} or {inside}")
        for name in self._ignore:
            having = [account for account in self._accounts if account.has_folder(name)]
            for account in having or self._accounts[: not self._others]:
                account.assign([(None, name)])
                columns = tuple(other for other in self._options.ignore if other != name)
                self._options = self._options._replace(ignore=columns)

    def _conclude(self) -> None:
        path = self._model_path
        for update in self._updates:
            record, home = update.account.record, update.account.store.home
            is_noted = self._is_update and os.path.isfile(os.path.join(home, record.model))
            if not (is_model_named() or is_noted) and os.path.exists(path):
                record.model = os.path.relpath(os.path.realpath(path), os.path.realpath(home))
            update.conclude()
        if os.path.exists(path):
            follow(path, (followed(path) if self._is_update else {}) | {a: {} for a in self._roles})
