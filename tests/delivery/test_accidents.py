"""Ordinary events in an account that could pass for the user's word on a message."""

import shutil

import pytest
from maildirs import Mailbox
from post import Box, bill, ham, learned_as, sent, spam

from nbcli.cli import run


@pytest.fixture
def mail(nb, monkeypatch):
    monkeypatch.chdir(nb.folder)
    return Mailbox(nb).train()


def test_a_backup_that_is_copied_over_the_maildir_teaches_no_later_move(mail):
    mail.inbox.put(junked := spam())
    mail.run("train", "--update", "Maildir")
    shutil.copytree("Maildir", "backup")
    mail.cron()
    shutil.copytree("backup", "Maildir", dirs_exist_ok=True)
    mail.cron()
    assert mail.labels(junked) == [None]


def test_a_restored_junk_does_not_undo_a_rescue(mail):
    mail.receive(rescued := spam())
    shutil.copytree(mail.junk.path, "backup")
    mail.junk.drag(rescued, mail.inbox)
    mail.cron()
    shutil.copytree("backup", mail.junk.path, dirs_exist_ok=True)
    mail.cron()
    assert mail.labels(rescued) == ["ham"]


def test_junk_that_is_renamed_and_made_again_teaches_nothing(mail):
    mail.receive(junked := spam())
    mail.junk.path.rename("Maildir/.Spam")
    Box(mail.junk.path)
    mail.cron()
    assert mail.labels(junked) == [None]


def test_a_lost_record_is_noticed_by_nb_learn_too(mail):
    mail.receive(junked := spam())
    mail.junk.file_of(junked).rename(mail.junk.path / "new/named-by-a-sync-tool")
    (mail.inbox.path / "nb-account.json").unlink()
    mail.tell("ham", ham())
    mail.cron()
    assert mail.labels(junked) == [None]


def test_a_renamed_folder_is_not_learned_until_it_has_a_role_again(mail, capfd):
    (private := mail.folder(".Private")).put(secret := ham(), "RS")
    mail.run("train", "--update", "Maildir", "--ignore", "Private")
    private.path.rename("Maildir/.Personal")
    assert [run(["train", "-q", "--update", "Maildir"]) for _ in range(2)] == [2, 0]
    assert "Private has gone, so these need a role: Personal" in capfd.readouterr().err
    assert mail.labels(secret) == [None]


def test_an_ignored_folder_is_not_learned_through_all_mail(mail):
    secret = ham()
    for name in ".Private", ".All Mail":
        mail.folder(name).put(secret, "RS")
    mail.run("train", "--update", "Maildir", "--ignore", "Private").cron()
    assert mail.labels(secret) == [None]


@pytest.mark.parametrize("folder", ["Sent", "Invoices"])
@pytest.mark.parametrize("label", ["spam", "bulk", "bills"])
def test_a_role_can_be_taken_back_and_renames_no_other_class(mail, label, folder):
    box = mail.folder(f".{folder}")
    box.put(kept := bill(), "S")
    deleted = box.put(bill(), "S")
    mail.run("train", "--update", "Maildir", f"{label}={folder}")
    deleted.unlink()
    mail.junk.put(bad := spam())
    mail.cron()
    assert mail.labels(kept, bad) == [label, "spam"]
    mail.archive.put(good := ham(), "S")
    mail.run("train", "--update", "Maildir", f"ham={folder}")
    assert mail.labels(kept, good) == ["ham", "ham"]


def test_a_name_that_is_both_a_path_and_a_folder_is_refused(mail, nb):
    mail.folder(".Invoices")
    nb.write("Invoices/notes.txt", "private notes")
    assert "write ./Invoices or" in nb.refuses("train", "--update", "Maildir", "bills=Invoices")


def test_a_folder_that_a_sort_makes_is_in_the_account_and_has_its_class(mail, nb):
    mail.inbox.put(junked := spam())
    nb.shell("cd Maildir && nb sort . --to spam=Quarantine")
    (quarantine := mail.folder(".Quarantine")).put(missed := ham(), "S")
    mail.cron()
    assert (junked in quarantine.messages(), mail.labels(junked, missed)) == (True, [None, "spam"])
    assert "hunter2" not in nb.refuses("sort", "Maildir", "--to", "spam=imaps://me:hunter2@host/J")


def test_two_accounts_that_disagree_on_a_message_settle(mail, nb):
    Box(nb.folder / "Work/Maildir").put(shared := ham(), "RS")
    mail.junk.put(shared)
    for _ in range(3):
        mail.run("train", "--update", "Maildir", "Work/Maildir")
        assert learned_as(nb, shared) == "spam"


def test_only_a_real_answer_or_a_known_address_is_trusted(mail):
    mail.folder(".Sent").put(sent("ann@example.org"), "S")
    others = " ".join(f"<{number}.a.long.thread@example.org>" for number in range(50))
    answer = f"References: {others} <mine@example.org>\n".encode() + spam()
    known = spam("ann@example.org (Ann, also ann@elsewhere.example)")
    forged = b"In-Reply-To: <ann@example.org>\n" + spam()
    mail.receive(answer, known, forged)
    assert [*map(mail.home, (answer, known, forged))] == [mail.inbox, mail.inbox, mail.junk]
