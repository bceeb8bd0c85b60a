"""What `train --update` learns from Maildirs."""

import pytest
from post import TRAINING, Box, give_model, ham, learned_as, spam

UPDATE = ("train", "--update", "ham=Maildir", "spam=Maildir/.Junk")


class Account:
    def __init__(self, nb):
        self.nb = nb
        self.boxes = [Box(nb.folder / "Maildir" / n) for n in ("", ".Junk", ".Archive", ".Trash")]
        self.inbox, self.junk, self.archive, self.trash = self.boxes
        for label, message in TRAINING:
            (self.inbox if label == "ham" else self.junk).put(message, "S", days_old=30)
        give_model(nb)

    def cron(self):
        sort = self.nb("sort", "-q", "Maildir", "--to", "spam=Maildir/.Junk")
        assert (sort.err, self.nb(*UPDATE, "-q").err) == ("", "")

    def next_day(self):
        for box in self.boxes:
            box.age(1)
        self.cron()

    def labels(self, *messages):
        return [learned_as(self.nb, message) for message in messages]


@pytest.fixture
def account(nb):
    return Account(nb)


def test_a_week_of_mistakes(account):
    inbox, junk, archive, trash = account.boxes
    good, unread, reported, deleted, flagged = (ham() for _ in range(5))
    caught, wanted, filed, binned = (spam() for _ in range(4))
    arrivals = [good, unread, reported, deleted, flagged, caught, wanted, filed, binned]
    for message in arrivals:
        inbox.put(message)
    account.cron()
    assert account.labels(*arrivals) == [None] * 5 + ["spam"] * 4

    inbox.read(good)
    inbox.read(deleted)
    inbox.drag(reported, junk)
    inbox.drag(flagged, inbox, "ST")
    junk.drag(wanted, inbox, flags="")
    junk.drag(filed, archive)
    junk.drag(binned, trash)
    account.next_day()
    corrected = [None, None, "spam", None, None, "spam", "ham", None, "spam"]
    assert account.labels(*arrivals) == corrected

    inbox.drag(deleted, trash)
    account.next_day()
    assert account.labels(*arrivals) == corrected
    account.next_day()
    assert account.labels(*arrivals) == ["ham", *corrected[1:]]

    archive.drag(filed, inbox, flags="")
    junk.file_of(caught).unlink()
    account.next_day()
    assert account.labels(filed, caught, unread, deleted) == ["ham", "spam", None, None]
    assert {wanted, filed} <= set(inbox.messages())
    everything = [*arrivals, *(message for _, message in TRAINING)]
    everything.remove(caught)
    assert sorted(m for box in account.boxes for m in box.messages()) == sorted(everything)


def test_a_message_dragged_back_before_it_was_learned_counts_at_once(account, nb):
    account.inbox.put(message := spam())
    nb("sort", "Maildir", "--to", "spam=Maildir/.Junk")
    account.junk.drag(message, account.inbox, flags="")
    account.cron()
    assert account.labels(message) == ["ham"]
    assert message in account.inbox.messages()


def test_spam_from_the_first_training_can_be_rescued_for_good(account, nb):
    message = TRAINING[1][1]
    account.cron()
    account.junk.drag(message, account.archive)
    assert nb(*UPDATE).err.startswith("1 forgotten,")
    account.archive.drag(message, account.inbox)
    account.cron()
    assert account.labels(message) == ["ham"]


def test_ham_that_is_archived_stays_ham_and_folders_may_be_side_by_side(nb):
    give_model(nb)
    inbox, _, archive, deleted = (
        Box(nb.folder / "Mail" / name) for name in ("INBOX", "Spam", "Archive", "Deleted Items")
    )
    good, rescued, _, binned = (message for _, message in TRAINING[:4])
    archive.put(good)
    Box(archive.path / "2026").put(rescued)
    deleted.put(binned)
    inbox.put(new := ham())
    nb("train", "--update", "ham=Mail/INBOX", "spam=Mail/Spam")
    labels = [learned_as(nb, message) for message in (good, rescued, binned, new)]
    assert labels == ["ham", None, "spam", "ham"]


def test_the_copy_put_there_last_wins(account, nb):
    account.cron()
    earlier = account.junk.put(message := ham(), "S")
    for label, box in ("ham", account.inbox), ("spam", account.junk):
        later = box.put(message, "", days_old=1, name="copy")
        while later.stat().st_ctime_ns <= earlier.stat().st_ctime_ns:
            later.chmod(0o600)
        nb(*UPDATE)
        assert account.labels(message) == [label]
        earlier = later
    assert nb(*UPDATE).err.startswith("Nothing changed")


def test_plain_folders_have_no_such_rules(nb):
    give_model(nb)
    nb.write("in/new.txt", new := ham())
    nb.write("in/both.txt", both := ham())
    nb.write("junk/both.txt", both)
    nb("sort", "in", "--to", "spam=junk")
    assert nb("train", "--update", "ham=in", "spam=junk").err.startswith("3 learned.")
    assert learned_as(nb, new) == "ham"
