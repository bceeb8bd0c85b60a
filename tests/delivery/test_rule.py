"""What the two lines of the cron filter learn from a Maildir, and what they move."""

import itertools
import json
import os
import random
import re
import shutil
import stat
import subprocess
import sys

import pytest
from conftest import ROOT
from maildirs import BAD, GOOD, LINES, Mailbox
from post import (
    TRAINING,
    Box,
    bill,
    give_model,
    ham,
    learned_as,
    sent,
    serving,
    spam,
    with_startup_code,
)

import nbcli
from nbcli.cli import run

NO_SPAM = "nb: nothing is junked, since the model has learned no spam yet; move some to Junk\n"


@pytest.fixture(autouse=True)
def _in_the_folder(nb, monkeypatch):
    monkeypatch.chdir(nb.folder)
    monkeypatch.delenv("NB_MODEL", raising=False)


@pytest.fixture(params=LINES)
def mail(nb, request):
    return Mailbox(nb, request.param).train()


def test_a_maildir_is_a_corpus_and_each_folder_has_a_role(nb):
    mail = Mailbox(nb)
    roles = {
        ".Skr&AOQ-ppost": "spam",
        ".INBOX.&BCEEPwQwBDw-": "spam",
        ".Gesendete Elemente": "ham",
        ".Work.R&-D": "ham",
        ".Entw&APw-rfe": None,
        ".Papperskorgen.Old": None,
        ".[Gmail].Corbeille": None,
        ".Junk.Keep": None,
        ".Private": None,
        ".Private.Health": None,
        ".Pests": "spam",
    }
    messages = [mail.folder(name).put(ham(), "S", days_old=9).read_bytes() for name in roles]
    shown = nb("train", "Maildir", "spam=Maildir/.Pests", "--ignore", "Private").err
    rows = [line.split()[:2] for line in shown.splitlines()]
    for row in ["Skräppost", "spam"], ["Work/R&D", "ham"], ["Entwürfe", "left"], ["Inbox", "ham"]:
        assert row in rows
    mail.folder(".Private.Newer").put(private := ham(), "S")
    mail.cron()  # The cron line remembers the overrides.
    assert mail.labels(private) == [None]
    assert mail.labels(*messages) == list(roles.values())
    assert "no such folder" in nb.refuses("train", "Maildir", "--ignore", "Privat", "--force")


def test_lopsided_training_says_how_much_of_each_class_is_caught(nb):
    Mailbox(nb, good=[ham() for _ in range(200)], bad=[*BAD[:2], ham(), ham(), ham()])
    summary = nb("train", "Maildir").err
    (caught,) = re.findall(r"(?m)^spam +5 .*% \((\d) of 5\)$", summary)
    assert int(caught) <= 2


def test_a_header_that_a_few_spam_lack_gives_nothing_away(nb):
    Mailbox(nb, good=[b"Precedence: bulk\n" + ham() for _ in range(200)], bad=BAD[:5])
    assert "away" not in nb("train", "Maildir").err


def test_a_maildir_is_a_corpus_to_evaluate_on(nb):
    mail = Mailbox(nb).train()
    mail.trash.put(spam())
    assert nb.json("eval", "Maildir")[0]["documents"] == 40


@pytest.mark.parametrize("source", ["Mail", "Mail/INBOX"])
def test_folders_may_lie_side_by_side(nb, source):
    inbox, junk = Box(nb.folder / "Mail/INBOX"), Box(nb.folder / "Mail/[Gmail]/Spam")
    for label, message in TRAINING:
        (inbox if label == "ham" else junk).put(message, "S", days_old=9)
    nb("train", source)
    inbox.put(message := spam())
    nb("sort", source)
    assert message in junk.messages()


@pytest.mark.parametrize("lines", LINES)
def test_day_one_needs_no_junk_and_learns_no_unread_mail(nb, capfd, lines):
    mail = Mailbox(nb, lines, bad=[])
    shutil.rmtree(mail.junk.path)
    mail.inbox.put(old := spam(), days_old=9)
    mail.inbox.put(young := spam())
    mail.train().cron()
    assert (mail.labels(old, young), nb.model()["classes"].keys()) == ([None, None], {"ham"})
    mail.inbox.drag(young, Box(mail.junk.path))
    mail.cron()
    assert (mail.labels(young), capfd.readouterr().err) == (["spam"], NO_SPAM)


def test_cron_finds_a_model_that_was_trained_in_another_folder(nb):
    mail = Mailbox(nb)
    nb.shell("mkdir work; cd work; nb train ../Maildir; nb train ../Maildir -m ../trial.json")
    mail.receive(message := spam())
    mail.junk.drag(message, mail.inbox)
    mail.cron()
    assert not (nb.folder / "nb-model.json").exists()
    assert nbcli.load("work/nb-model.json").learn("ham", message).unchanged


def test_cron_leaves_another_model_in_the_home_folder_alone(nb):
    Mailbox(nb).inbox.put(spam())
    nb.env["HOME"] = str(nb.folder)
    nbcli.train([("billing", "an invoice"), ("login", "a password")]).save("nb-model.json")
    before = nb.model()
    nb.shell("mkdir work; cd work; nb train ../Maildir")
    assert "Moved 1 of" in nb.shell("nb train --update Maildir; nb sort Maildir").err
    assert nb.model() == before


def test_learn_finds_the_model_of_the_maildir_that_a_message_is_in(nb):
    path = Mailbox(nb).inbox.file_of(GOOD[0])
    nb.shell(f"nb train Maildir; mkdir work; cd work; nb learn spam {path}")
    assert (learned_as(nb, GOOD[0]), os.listdir("work")) == ("spam", [])


def test_cron_says_once_that_it_has_replaced_a_lost_model(nb, capfd):
    mail = Mailbox(nb).train()
    os.rename("nb-model.json", "elsewhere.json")
    mail.cron()
    mail.receive(message := spam())
    assert capfd.readouterr().err.count("starting a new model") == 1
    assert message in mail.junk.messages()


def test_cron_waits_quietly_for_the_first_read_mail(nb, capfd):
    mail = Mailbox(nb, good=[], bad=[])
    mail.receive(message := ham())
    mail.cron()
    assert capfd.readouterr().err.count("nb: ") == 1
    mail.inbox.read(message)
    mail.cron()
    assert nb.model()["classes"].keys() == {"ham"}


def test_training_afresh_overrules_no_act(mail):
    mail.tell("spam", GOOD[0])
    mail.tell(None, GOOD[1])
    mail.tell("spam", GOOD[2])
    mail.tell("ham", GOOD[2])
    mail.run(*mail.once, "--force").cron()
    assert mail.labels(*GOOD[:3]) == ["spam", None, "ham"]


def test_what_is_marked_as_junk_is_spam_wherever_it_is_filed(mail, nb):
    nb.write("Maildir/.Unwanted/dovecot-keywords", "0 $Junk\n")
    mail.inbox.drag(GOOD[0], mail.folder(".Unwanted"), "Sa")
    mail.cron()
    assert mail.labels(GOOD[0]) == ["spam"]


def test_a_message_that_stays_overrules_no_act(mail, nb):
    taught, forgotten, told = (ham() for _ in range(3))
    mail.receive(taught, forgotten, told)
    mail.tell("spam", taught)
    mail.tell(None, forgotten)
    mail.tell(None, GOOD[0])
    mail.inbox.drag(GOOD[1], mail.junk)
    mail.tell("ham", GOOD[1])
    mail.inbox.drag(told, mail.archive)
    with serving(nb, "--socket", "nb.sock", "--allow-learn"):
        head = b"TELL SPAMC/1.5\nMessage-class: spam\nSet: local\n\n"
        client = "import socket as s, sys; c = s.socket(s.AF_UNIX); c.connect('nb.sock')\n"
        client += "c.sendall(sys.stdin.buffer.read()); c.shutdown(1); c.recv(99)"
        subprocess.run([sys.executable, "-c", client], input=head + told, check=True)
    mail.inbox.read(taught)
    mail.inbox.read(forgotten)
    mail.cron()
    assert mail.labels(taught, forgotten, *GOOD[:2], told) == ["spam", None, None, "ham", "spam"]


def test_spam_that_is_left_in_the_inbox_never_becomes_ham(mail):
    mail.inbox.put(left := spam(), "S")
    mail.run("sort", "Maildir", "-t", "100%")
    mail.cron()
    assert (mail.labels(left), left in mail.inbox.messages()) == ([None], True)


def test_a_copy_that_was_delivered_to_another_folder_is_no_rescue(mail):
    everything = mail.folder(".All Mail")
    for message in GOOD:
        everything.put(message, "S")
    mail.cron()
    everything.put(message := spam(), "")
    mail.receive(message)
    mail.cron()
    assert (mail.labels(message), message in mail.junk.messages()) == ([None], True)


@pytest.mark.parametrize("name", [".Trash", ".Papperskorgen", ".Gammalt"])
def test_deleting_teaches_nothing_and_forgets_nothing(mail, name):
    trash = mail.folder(name)
    mail.inbox.put(missed := spam(), "F")
    mail.receive(caught := spam())
    mail.inbox.drag(missed, trash)
    mail.junk.drag(caught, trash)
    mail.junk.drag(BAD[0], trash)
    mail.inbox.drag(GOOD[0], trash)
    mail.junk.drag(BAD[1], mail.junk, "ST")
    mail.junk.file_of(BAD[2]).unlink()
    mail.cron()
    mail.cron()
    assert mail.labels(missed, caught, GOOD[0], *BAD[:3]) == [None, None, "ham", *["spam"] * 3]


@pytest.mark.parametrize("lines", LINES)
def test_nothing_is_junked_without_enough_good_mail(nb, capfd, lines):
    mail = Mailbox(nb, lines, good=GOOD[:9]).train()
    mail.receive(message := spam())
    mail.cron()
    assert message in mail.inbox.messages()
    assert capfd.readouterr().err.count("nothing is junked") == 1
    for good in GOOD[9:]:
        mail.inbox.put(good, "RS")
    mail.cron()
    mail.cron()
    assert message in mail.junk.messages()


def test_a_small_model_stops_junking_while_no_one_looks(mail):
    mail.receive(*(spam() for _ in range(25)))
    mail.receive(message := spam())
    assert message in mail.inbox.messages()


def test_a_model_that_began_without_spam_is_calibrated_once_it_has_some(nb):
    mail = Mailbox(nb, good=[ham() for _ in range(100)], bad=[]).train()
    for message in BAD:
        mail.junk.put(message, "S")
    mail.cron()
    assert nb.model()["blend"]["fitted_at"] == 120


def test_a_move_is_logged_even_if_sort_is_killed_right_after_it(mail, nb):
    mail.inbox.put(spam())
    kill = "import os\nmove = os.rename\nos.rename = lambda *a: (move(*a), os._exit(9))"
    nb("sort", "Maildir", env=with_startup_code(nb, kill), status=9)
    mail.cron()
    assert mail.log().count("moved to Junk") == 1


def test_an_unreadable_file_is_reported_once(mail, capfd):
    mail.inbox.put(b"\x1f\x8b\x08 damaged", name="broken")
    statuses = [run([*line, "-q"]) for line in mail.lines * 2]
    assert (statuses, capfd.readouterr().err.count("broken")) == ([2, 0, 0, 0], 1)


def test_only_new_files_are_opened(mail, nb):
    mail.receive(ham(), spam())
    mail.cron()
    new = mail.inbox.put(ham())
    spy = "import sys\nsys.addaudithook(lambda event, given: event == 'open' and print(given[0]))"
    env = with_startup_code(nb, spy) | {"PYTHONUNBUFFERED": "1"}
    opened = "".join(nb(*line, "-q", env=env).out for line in mail.lines).split()
    assert {os.path.basename(p) for p in opened if "/new/" in p or "/cur/" in p} == {new.name}


@pytest.mark.parametrize("lines", LINES)
def test_a_released_model_and_its_record_of_moves_carry_on(nb, lines):
    mail = Mailbox(nb, lines)
    mail.inbox.put(rescued := spam(), "S")
    mail.junk.put(junked := spam(), "S")
    mail.inbox.drag(GOOD[0], mail.junk)
    mail.junk.drag(BAD[0], mail.junk, "RS")
    os.utime(give_model(nb), (0, 0))
    keys = [nbcli.train([("a", m), ("b", "x")]).data.counts.ledger for m in (rescued, junked)]
    moved = ",".join(f'"{key:x}"' for ledger in keys for key in ledger.table.cell_keys().tolist())
    nb.write("Maildir/nb-sorted.json", f'{{"moved":[{moved}],"pending":[]}}')
    mail.cron()
    assert mail.labels(rescued, junked, GOOD[0], BAD[0]) == ["ham", None, "spam", "spam"]
    assert rescued in mail.inbox.messages()


def test_plain_folders_and_lone_maildirs_have_no_such_rules(nb):
    give_model(nb)
    nb.write("in/new.txt", new := ham())
    nb.write("in/both.txt", both := ham())
    nb.write("junk/both.txt", both)
    Box(nb.folder / "collection").put(ham())
    nb("sort", "in", "--to", "spam=junk")
    learned = nb("train", "--update", "ham=in", "spam=junk", "ham=collection").err
    assert (learned.split(".")[0], learned_as(nb, new)) == ("4 learned", "ham")


def test_each_row_of_the_rule(mail):
    for box in mail.inbox, mail.junk:
        (box.path / "dovecot-keywords").write_text("0 NonJunk\n1 $Junk\n")
    own, outbox = mail.folder(".Family"), mail.folder(".Sent")
    # What arrives, where the user then puts it, with which flags, and its label.
    cases = [
        (ham(), mail.junk, "", "spam"),
        (ham(), mail.inbox, "Sb", "spam"),
        (ham(), mail.inbox, "b", None),
        (ham(), mail.archive, "", None),
        (ham(), mail.inbox, "F", None),
        (ham(), mail.inbox, "S", "ham"),
        (ham(), own, "S", "ham"),
        (ham(), mail.trash, "S", "ham"),
        (spam(), mail.junk, "S", None),
        (spam(), mail.junk, "Sa", None),
        (spam(), mail.inbox, "", None),
        (spam(), mail.inbox, "S", "ham"),
        (spam(), mail.archive, "S", "ham"),
        (spam(), own, "S", None),
        (spam(), mail.trash, "S", None),
    ]
    mail.receive(*(message for message, *_ in cases))
    assert len(mail.junk.files()) == len(BAD) + 7
    for message, box, flags, _ in cases:
        mail.home(message).drag(message, box, flags)
    # These come and are dealt with between two runs.
    unseen = [(spam(), mail.inbox, flags, "ham") for flags in ("RS", "FS", "Sa")]
    unseen += [(spam(), box, "S", "ham") for box in (mail.archive, outbox)]
    unseen += [(spam(), own, "S", None), (ham(), mail.trash, "S", None)]
    for message, box, flags, _ in [*unseen, (junked := ham(), mail.junk, None, "spam")]:
        box.put(message, flags)
    messages, *_, labels = zip(*cases, *unseen, strict=True)
    for _ in range(2):
        mail.cron()
        assert mail.labels(*messages, junked) == [*labels, "spam"]


def test_what_the_user_junks_again_is_no_move_of_nb(mail):
    mail.receive(message := spam())
    for source, target, label in (mail.junk, mail.inbox, "ham"), (mail.inbox, mail.junk, "spam"):
        source.drag(message, target)
        mail.cron()
        assert mail.labels(message) == [label]


def test_a_renamed_junk_teaches_none_of_the_moves(mail):
    mail.receive(message := spam())
    mail.junk.path.rename(mail.inbox.path / ".Spam")
    mail.run("train", "--update", "Maildir")
    assert mail.labels(message) == [None]


@pytest.mark.parametrize("stamp", ["X-NB-Verdict: spam;", "X-Spam-Status: Yes, tests=NB_SPAM"])
def test_what_the_filter_stamped_is_no_news_until_it_is_moved(mail, stamp):
    mail.junk.put(message := f"{stamp}\n".encode() + spam(), "S")
    mail.cron()
    assert mail.labels(message) == [None]
    mail.junk.drag(message, mail.inbox)
    mail.cron()
    assert mail.labels(message) == ["ham"]


def test_a_doubted_message_counts_once_another_from_its_sender_is_kept(nb):
    mail = Mailbox(nb).train()
    for expected in None, "ham":
        mail.archive.put(ham(), "S")
        mail.inbox.put(message := spam("news@shop.example"), "S")
        mail.run("train", "--update", "Maildir")
        assert mail.labels(message) == [expected]


def test_a_first_training_doubts_the_spam_that_was_left_in_the_inbox(nb):
    good, left = [ham() for _ in range(150)], [spam() for _ in range(8)]
    mail = Mailbox(nb, good=good + left, bad=[spam() for _ in range(150)]).train()
    mail.cron()
    assert mail.labels(*left) == [None] * 8
    assert nb.model()["classes"]["ham"]["documents"] >= 148
    assert len(mail.inbox.files()) == 158


def test_a_restored_maildir_or_model_loses_and_teaches_nothing(mail, nb):
    arrived = {message: mail.inbox.put(message) for message in (spam(), spam())}
    before = (nb.folder / "nb-model.json").read_bytes()
    mail.inbox.drag(GOOD[0], mail.junk)
    mail.cron()
    for message, path in arrived.items():
        mail.junk.file_of(message).rename(path)
    nb.write("nb-model.json", before)
    mail.cron()
    assert mail.labels(*arrived, GOOD[0]) == [None, None, "spam"]


def test_a_changed_role_relabels_the_folder(nb):
    mail = Mailbox(nb)
    mail.folder(".Pests").put(message := ham())
    mail.train()
    for role, label in ("spam=Pests", "spam"), ("ham=Pests", "ham"), ("--ignore=Pests", None):
        mail.run("train", "--update", "Maildir", role).cron()
        assert mail.labels(message) == [label]
        mail.run("train", "--force", "Maildir")
        assert mail.labels(message) == [label]


def test_filing_goes_by_the_roles_and_ham_replaces_a_class_only_in_the_inbox(nb):
    mail = Mailbox(nb)
    bills = mail.folder(".Bills")
    archived, returned, *_ = filed = [bill() for _ in range(20)]
    for message in filed:
        bills.put(message, "S")
    mail.folder(".Sent").put(sent("billing@power.example"), "S")
    mail.run("train", "Maildir", "Bills=Maildir/.Bills")
    mail.inbox.put(read := bill(), "S")
    mail.receive(new := bill())
    assert new in mail.inbox.messages()
    mail.inbox.put(bad := spam())
    mail.run("sort", "--file", "Maildir")
    assert (mail.home(new), mail.home(bad)) == (bills, mail.junk)
    bills.read(new)
    bills.drag(archived, mail.archive)
    bills.drag(returned, mail.inbox)
    mail.cron()
    assert mail.labels(new, read, archived, returned) == [None, None, "Bills", "ham"]


def test_whom_the_user_trusts(nb):
    mail = Mailbox(nb)
    mail.folder(".Sent").put(sent("A <friend@example.org>, me@example.org"), "S")
    mail.archive.put(ham("kept@example.org"), "S")
    mail.trash.put(ham("deleted@example.org"), "S")
    mail.train()
    trusted = {
        spam("Friend@example.org"): "you know its sender",
        spam("kept@example.org"): "you know its sender",
        b"References: <a@b>\n <mine@example.org>\n" + spam(): "it answers a message of yours",
    }
    others = [
        *map(spam, ["me@example.org", "deleted@example.org", '"friend@example.org" <x@y.org>']),
        b"Authentication-Results: mx;\n dmarc=fail\n" + spam("friend@example.org"),
    ]
    names = {message: mail.inbox.put(message).name for message in [*trusted, *others]}
    flagged = mail.inbox.put(spam(), "F")
    mail.inbox.put(just_read := spam(), "S")
    said = nb("sort", "-n", "Maildir").err
    for name, why in [*((names[m], why) for m, why in trusted.items()), (flagged.name, "you ans")]:
        assert re.search(rf"/{name} \(spam, .*\) would stay: {why}", said)
    mail.run("sort", "Maildir")
    assert mail.junk.messages() == sorted([*BAD, *others, just_read])


def test_the_latest_act_on_a_sender_wins(nb):
    def is_junked():
        mail.receive(message := spam("pest@example.org"))
        return message in mail.junk.messages()

    mail = Mailbox(nb)
    (outbox := mail.folder(".Sent")).put(sent("pest@example.org"), "S")
    mail.train().junk.put(spam("pest@example.org"))  # by the provider
    assert not is_junked()
    mail.inbox.put(dragged := spam("pest@example.org"))
    mail.cron()
    mail.inbox.drag(dragged, mail.junk)
    mail.cron()
    mail.junk.file_of(dragged).unlink()
    assert is_junked()
    outbox.put(sent("pest@example.org", number=2), "S")
    assert not is_junked()


def test_info_says_how_the_filter_is_doing(nb):
    mail = Mailbox(nb, good=GOOD[:9]).train()
    assert "off: the model needs 10 good messages and has 9" in nb("info").out
    for message in GOOD[9:]:
        mail.archive.put(message, "S")
    mail.receive(rescued := spam(), spam(), missed := ham())
    mail.junk.drag(rescued, mail.inbox)
    mail.inbox.drag(missed, mail.junk)
    mail.cron()
    (account,) = nb.json("info")[0]["accounts"]
    assert [account[name] for name in ("junking", "moves", "rescues", "misses")] == [True, 2, 1, 1]
    assert re.search(r"last run +20\d\d-.*\n.* on\n.*2 moved, 1 rescued", nb("info").out)


def test_the_log_is_readable_private_and_bounded(mail):
    hostile = spam("a@b.org").replace(b"hello", b"=?utf-8?q?Gr=C3=BC=C3=9Fe=1B[2J=0Aforged?=")
    mail.receive(hostile)
    mail.junk.drag(hostile, mail.archive)
    mail.cron()
    rows = [line.split(" | ")[1:] for line in mail.log().splitlines()[-2:]]
    assert [row[0] for row in rows] == ["moved to Junk", "learned as ham"]
    assert [row[1][:9] for row in rows] == ["spam at 9", "you took "]
    assert {tuple(row[2:]) for row in rows} == {("a@b.org", "Grüße [2J forged")}
    (path := mail.inbox.path / "nb.log").write_text("old\n" * 250_000)
    mail.receive(spam())
    assert (len(mail.log().splitlines()), stat.S_IMODE(path.stat().st_mode)) == (1, 0o600)


def test_forgetting_leaves_no_sender_or_subject_behind(mail, nb):
    mail.archive.put(message := ham("oncology@clinic.example").replace(b"hello", b"biopsy"), "S")
    mail.cron()
    assert "biopsy" in mail.log()
    mail.tell(None, message)
    mail.cron()
    ours = [path for path in nb.folder.rglob("*nb[.-]*") if path.is_file()]
    assert len(ours) == 4
    assert not [path for path in ours if re.search(rb"biopsy|oncology|clinic", path.read_bytes())]


@pytest.mark.parametrize(
    "damage", ["[]", "{", {"rows": [[1, 2]]}, {"keys": {".": []}}, {"moves": [7], "lessons": 3}]
)
def test_a_damaged_record_is_reported_once_and_teaches_none_of_the_moves(nb, capfd, damage):
    mail = Mailbox(nb).train()
    mail.receive(junked := spam())
    path = mail.inbox.path / "nb-account.json"
    is_whole = isinstance(damage, str)
    path.write_text(damage if is_whole else json.dumps(json.loads(path.read_text()) | damage))
    mail.inbox.put(new := spam())
    assert [run([*line, "-q"]) for line in mail.lines * 2] == [2, 0, 0, 0]
    assert capfd.readouterr().err.count("nb-account.json") == 1
    assert (mail.labels(junked), mail.home(new)) == ([None], mail.junk)


def test_a_lost_record_teaches_none_of_the_moves_and_spoils_no_fresh_training(nb):
    mail = Mailbox(nb).train()
    mail.receive(junked := spam())
    (mail.inbox.path / "nb-account.json").unlink()
    mail.cron()
    assert mail.labels(junked) == [None]
    mail.run("train", "--force", "Maildir")
    assert mail.labels(junked, BAD[0]) == [None, "spam"]


def test_rescues_do_not_refit_the_blend_until_the_model_has_grown(mail, nb):
    blend = nb.model()["blend"]
    mail.receive(*(rescued := [spam() for _ in range(3)]))
    for message in rescued:
        mail.junk.drag(message, mail.inbox)
    mail.cron()
    assert (mail.labels(rescued[0]), nb.model()["blend"]["factors"]) == (["ham"], blend["factors"])
    for _ in range(10):
        mail.archive.put(ham(), "S")
    mail.cron()
    assert nb.model()["blend"]["fitted_at"] == blend["fitted_at"] + 13


def test_a_full_disk_is_reported_with_its_path(mail, nb):
    mail.inbox.put(spam())
    full = "import os\ndef full(_): raise OSError(28, 'No space left')\nos.fsync = full"
    said = nb.refuses("sort", "Maildir", env=with_startup_code(nb, full))
    assert "Maildir/nb-account.json: No space left" in said


@pytest.mark.parametrize("step", ["open", "rename"])
def test_a_message_that_is_renamed_during_a_sort_moves_on_the_next(mail, nb, step):
    path = mail.inbox.put(message := spam())
    mail.run("train", "--update", "Maildir")
    rename = f"""import os
rename, call = os.rename, os.{step}
def renaming(path, *rest, **more):
    if path == "{path}":
        rename(path, path.replace("/new/", "/cur/") + ":2,")
    return call(path, *rest, **more)
os.{step} = renaming"""
    assert "Moved 0" in nb("sort", "Maildir", env=with_startup_code(nb, rename)).err
    mail.cron()
    assert (mail.home(message), mail.log().count("moved to")) == (mail.junk, 1)


@pytest.mark.parametrize("lines", LINES)
def test_the_files_that_the_last_release_left_carry_over(nb, lines):
    """0.2.0 trained with spam=.Pests and --ignore Private, and then junked four messages."""
    stored = json.loads((ROOT / "tests/models/version-2-maildir.json").read_bytes())
    mail = Mailbox(nb, lines, [], [])
    pests, private, _ = map(mail.folder, (".Pests", ".Private", ".Sent"))
    for name, text in stored["files"].items():
        nb.write(name, text)
    known = {name: text.encode() for name, text in stored["messages"].items()}
    mail.junk.drag(known["rescued now"], mail.inbox)
    mail.junk.drag(known["rescued unread"], mail.inbox, "")
    pests.put(pest := ham())
    private.put(secret := ham(), "S")
    mail.receive(from_friend := spam("friend@example.org"))
    mail.cron()
    assert dict(zip(known, mail.labels(*known.values()), strict=True)) == {
        "junked": None,
        "rescued before": "ham",
        "rescued now": "ham",
        "rescued unread": None,
        "taught as spam": "spam",
        "forgotten": None,
    }
    assert mail.labels(pest, secret) == ["spam", None]
    assert {known["rescued unread"], from_friend} <= set(mail.inbox.messages())
    assert {path.name for path in mail.inbox.path.glob("nb*")} == {"nb-account.json", "nb.log"}


def killed(arguments, step):
    """Run nb in a fork, which dies before that many changes to files have been made."""
    if pid := os.fork():
        return os.waitpid(pid, 0)
    steps = itertools.count(step, -1)

    def killing(call):
        return lambda *given: call(*given) if next(steps) else os._exit(9)

    for name in "rename", "replace", "unlink", "fsync":
        setattr(os, name, killing(getattr(os, name)))
    os._exit(run([*arguments, "-q"]))


@pytest.mark.parametrize("lines", LINES)
@pytest.mark.parametrize("seed", range(3))
def test_any_history_with_restores_and_kills_ends_as_the_user_meant(nb, seed, lines):
    chance, mail = random.Random(seed), Mailbox(nb, lines).train()
    model = nb.folder / "nb-model.json"
    kept, backup = [*GOOD, *BAD], model.read_bytes()
    arrivals = {}  # the path at which each untouched message was delivered
    # The label of each message that the user has dealt with, and where nb last saw that one.
    meant, seen_in = {}, {}
    steps = ["deliver", "drag", "kill"] * 2 + ["tell", "restore mail", "restore model", "cron"]

    def cron():
        mail.cron()
        mail.cron()
        assert sorted(m for box in mail.boxes for m in box.messages()) == sorted(kept)
        assert dict(zip(meant, mail.labels(*meant), strict=True)) == meant
        assert mail.labels(*arrivals) == [None] * len(arrivals)
        seen_in.update({message: mail.home(message) for message in [*arrivals, *meant]})

    for _ in range(80):
        step, message = chance.choice(steps), chance.choice([*seen_in] or [None])
        if step == "deliver" or not message:
            kept.append(message := chance.choice([ham, spam])())
            arrivals[message] = mail.inbox.put(message)
        if step == "drag" and message in seen_in:
            # nb can only see a drag to somewhere else than where it last saw the message.
            target = mail.archive if seen_in[message] is mail.junk else mail.junk
            mail.home(message).drag(message, target)
            meant[message] = "spam" if target is mail.junk else "ham"
        elif step == "tell" and message in seen_in:
            meant[message] = chance.choice(["ham", "spam", None])
            mail.tell(meant[message], message)
        elif step == "kill":
            killed(chance.choice(mail.lines), chance.randrange(14))
        elif step == "restore model":
            backup, _ = model.read_bytes(), model.write_bytes(backup)
        elif step == "restore mail":
            cron()
            for restored in arrivals.keys() & mail.junk.messages():
                mail.junk.file_of(restored).rename(arrivals[restored])
                del seen_in[restored]
        if step in ("drag", "tell") and message in seen_in:
            arrivals.pop(message, None)
            del seen_in[message]
        elif step == "cron" or not seen_in:
            cron()
    cron()
    moves = re.findall(r"moved to .* (someone\S*)", mail.log())
    assert len(meant) > 3
    assert len(set(moves)) == len(moves) > 0


@pytest.mark.parametrize("command", [0, 1], ids=["train", "sort"])
def test_a_kill_at_any_step_logs_each_move_and_lesson_once(nb, command):
    mail = Mailbox(nb).train()
    for step in itertools.count():
        mail.inbox.put(spam())
        mail.archive.put(ham(), "S")
        _, status = killed(mail.lines[command], step)
        mail.cron()
        assert [mail.log().count(s) for s in ("moved to", "learned as ham")] == [step + 1] * 2
        if not status:
            break
    assert step > 8
