"""What the two lines of the cron filter learn from a Maildir, and what they move."""

import os
import random
import re
import shutil
import stat
import subprocess
import sys

import pytest
from post import (
    TRAINING,
    Box,
    give_model,
    ham,
    learned_as,
    letter,
    serving,
    spam,
    with_startup_code,
)

import nbcli
from nbcli.cli import run

FOLDERS = ("ham=Maildir", "spam=Maildir/.Junk")
LINES = {
    "short": [("train", "Maildir"), ("train", "--update", "Maildir"), ("sort", "Maildir")],
    "released": [
        ("train", *FOLDERS),
        ("sort", "Maildir", "--to", "spam=Maildir/.Junk"),
        ("train", "--update", *FOLDERS),
    ],
}
STEPS = ["deliver", "drag", "tell"] * 2 + ["read", "delete", "age", "cron"]
GOOD, BAD = ([message for label, message in TRAINING if label == c] for c in ("ham", "spam"))


class Mailbox:
    """A user's Maildir. Commands run in this process, since there are hundreds of them."""

    def __init__(self, nb, lines="short", good=GOOD, bad=BAD):
        self.nb, (self.once, *self.lines) = nb, LINES[lines]
        self.boxes = []
        self.inbox, self.junk, self.archive, self.trash = map(
            self.folder, ("", ".Junk", ".Archive", ".Trash")
        )
        for box, messages in (self.inbox, good), (self.junk, bad):
            for message in messages:
                box.put(message, "S", days_old=30)

    def folder(self, name):
        self.boxes.append(Box(self.nb.folder / "Maildir" / name))
        return self.boxes[-1]

    def run(self, *arguments):
        assert run([*map(str, arguments), "-q"]) == 0
        return self

    def train(self):
        return self.run(*self.once)

    def cron(self):
        for line in self.lines:
            self.run(*line)

    def receive(self, *messages):
        for message in messages:
            self.inbox.put(message)
        self.cron()

    def later(self, days):
        for box in self.boxes:
            box.age(days)
        self.cron()

    def tell(self, label, message):
        command = ["learn", label] if label else ["forget"]
        self.run(*command, self.nb.write("told.eml", message))

    def labels(self, *messages):
        return [learned_as(self.nb, message) for message in messages]

    def log(self):
        return (self.inbox.path / "nb.log").read_text()


@pytest.fixture(autouse=True)
def _in_the_folder(nb, monkeypatch):
    monkeypatch.chdir(nb.folder)
    monkeypatch.delenv("NB_MODEL", raising=False)


@pytest.fixture(params=LINES)
def mail(nb, request):
    return Mailbox(nb, request.param).train()


def sent(to, sender="me@example.org"):
    return f"From: {sender}\nTo: {to}\nSubject: hi\n\nhello\n".encode()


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
    mail.later(9)  # The cron line remembers the overrides.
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
    mail.inbox.put(young := spam(), "S")
    mail.train().cron()
    assert (mail.labels(old, young), nb.model()["classes"].keys()) == ([None, None], {"ham"})
    mail.inbox.drag(young, Box(mail.junk.path))
    mail.cron()
    assert (mail.labels(young), capfd.readouterr().err) == (["spam"], "")


@pytest.mark.parametrize("flags", ["S", None])
def test_a_maildir_that_was_just_copied_can_be_trained_on(nb, flags):
    mail = Mailbox(nb, good=[], bad=[])
    for label, message in TRAINING:
        (mail.inbox if label == "ham" else mail.junk).put(message, flags)
    assert "40 documents in 2 classes" in nb("train", "Maildir").err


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
    mail.later(9)
    assert nb.model()["classes"].keys() == {"ham"}


def test_training_afresh_overrules_no_act(mail):
    mail.tell("spam", GOOD[0])
    mail.tell(None, GOOD[1])
    mail.tell("spam", GOOD[2])
    mail.tell("ham", GOOD[2])
    mail.run(*mail.once, "--force").cron()
    assert mail.labels(*GOOD[:3]) == [None, None, "ham"]


def test_what_is_marked_as_junk_is_spam_wherever_it_is_filed(mail, nb):
    nb.write("Maildir/.Unwanted/dovecot-keywords", "0 $Junk\n")
    mail.inbox.drag(GOOD[0], mail.folder(".Unwanted"), "Sa")
    mail.cron()
    assert mail.labels(GOOD[0]) == ["spam"]


def test_acts_count_at_once(mail):
    names = "0 $NotJunk\n1 $Junk\n"
    for box in mail.inbox, mail.junk:
        (box.path / "dovecot-keywords").write_text(names)
    dragged, copied, marked, answered, filed = good = [ham() for _ in range(5)]
    rescued, archived, unmarked = bad = [spam() for _ in range(3)]
    mail.receive(*good, *bad)
    assert mail.labels(*good, *bad) == [None] * 8
    mail.inbox.drag(dragged, mail.junk, "")
    os.link(mail.inbox.file_of(copied), mail.junk.path / "new/copy")
    mail.inbox.drag(marked, mail.inbox, "Sb")
    mail.inbox.drag(answered, mail.inbox, "RS")
    mail.inbox.drag(filed, mail.archive)
    mail.junk.drag(rescued, mail.inbox, "")
    mail.junk.drag(archived, mail.archive)
    mail.junk.drag(unmarked, mail.junk, "a")
    for days in 0, 9:
        mail.later(days)
        assert mail.labels(*good, *bad) == ["spam"] * 3 + ["ham"] * 5
    assert rescued in mail.inbox.messages()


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
    mail.later(9)
    assert mail.labels(taught, forgotten, *GOOD[:2], told) == ["spam", None, None, "ham", "spam"]


def test_a_message_that_stays_counts_late_and_only_while_mail_is_read(mail):
    mail.receive(caught := spam(), unread := ham())
    mail.later(9)
    assert mail.labels(caught, unread) == [None, None]
    mail.inbox.put(read := ham(), "S")
    mail.later(2)
    assert mail.labels(caught, unread, read) == ["spam", None, None]
    mail.later(1)
    assert mail.labels(unread, read) == [None, "ham"]


def test_spam_that_is_left_in_the_inbox_never_becomes_ham(mail):
    mail.inbox.put(left := spam(), "FS")
    mail.later(9)
    assert (mail.labels(left), left in mail.inbox.messages()) == ([None], True)


def test_what_a_filter_put_in_a_folder_is_no_act(mail):
    mail.junk.put(unread := spam())
    mail.junk.put(stamped := b"X-NB-Verdict: spam; probability=0.99\n" + spam(), "S")
    mail.junk.put(dragged := ham(), "S")
    mail.archive.put(filed := ham(), "S")
    mail.folder(".Lists").put(listed := ham(), "S")
    mail.cron()
    assert mail.labels(unread, stamped, listed) == [None] * 3
    assert mail.labels(dragged, filed) == ["spam", "ham"]
    mail.junk.drag(unread, mail.inbox, "")
    mail.cron()
    assert (mail.labels(unread), unread in mail.inbox.messages()) == (["ham"], True)


def test_a_copy_that_was_delivered_to_another_folder_is_no_rescue(mail):
    everything = mail.folder(".All Mail")
    for message in GOOD:
        everything.put(message, "S")
    mail.cron()
    everything.put(message := spam(), "")
    mail.receive(message)
    mail.cron()
    assert (mail.labels(message), message in mail.junk.messages()) == ([None], True)


def test_a_message_that_is_delivered_again_is_no_rescue(mail):
    mail.junk.file_of(BAD[0]).unlink()
    mail.cron()
    mail.receive(*BAD[:2])
    assert mail.labels(*BAD[:2]) == ["spam", "spam"]


@pytest.mark.parametrize("name", [".Trash", ".Papperskorgen", ".Gammalt"])
def test_deleting_teaches_nothing_and_forgets_nothing(mail, name):
    trash = mail.folder(name)
    mail.inbox.put(missed := spam(), "FS")
    mail.receive(caught := spam())
    mail.inbox.drag(missed, trash)
    mail.junk.drag(caught, trash)
    mail.junk.drag(BAD[0], trash)
    mail.inbox.drag(GOOD[0], trash)
    mail.junk.drag(BAD[1], mail.junk, "ST")
    mail.junk.file_of(BAD[2]).unlink()
    mail.cron()
    mail.later(9)
    assert mail.labels(missed, caught, GOOD[0], *BAD[:3]) == [None, None, "ham", *["spam"] * 3]


def test_a_rescue_to_a_folder_of_good_mail_corrects_but_emptying_junk_does_not(mail):
    family = mail.folder(".Family")
    for message in GOOD[:3]:
        mail.inbox.drag(message, family)
    mail.cron()
    mail.junk.drag(BAD[0], family)
    mail.cron()
    assert mail.labels(BAD[0]) == ["ham"]
    for message in BAD[1:]:
        mail.junk.drag(message, mail.archive)
    mail.later(9)
    assert mail.labels(*BAD[1:]) == ["spam"] * 19


def test_an_unknown_trash_that_is_full_of_good_mail_rescues_nothing(mail):
    shutil.rmtree(mail.trash.path)
    unknown = mail.folder(".Gammalt")
    for message in GOOD[:9]:
        mail.inbox.drag(message, unknown)
    mail.cron()
    for message in BAD[:2]:
        mail.junk.drag(message, unknown, "")
    mail.later(9)
    unknown.read(BAD[1])
    mail.cron()
    assert mail.labels(*BAD[:2]) == ["spam", "ham"]
    for message in GOOD[:6]:
        unknown.file_of(message).unlink()
    mail.cron()
    mail.junk.drag(BAD[2], unknown)
    mail.cron()
    assert mail.labels(BAD[2]) == ["spam"]


def test_a_folder_that_junk_was_emptied_into_stays_out(nb):
    mail = Mailbox(nb).train()
    old = mail.folder(".Old stuff")
    for message in BAD[1:]:
        mail.junk.drag(message, old)
    mail.cron()
    assert "left out Old stuff" in mail.log()
    mail.run("train", "--force", "Maildir")
    assert mail.labels(*BAD[:2]) == ["spam", None]


def test_cron_empties_no_class(nb):
    mail = Mailbox(nb, bad=BAD[:2]).train()
    for message in BAD[:2]:
        mail.junk.drag(message, mail.inbox)
    mail.cron()
    assert mail.labels(*BAD[:2]) == ["spam", "spam"]
    mail.junk.put(spam(), "S")
    mail.cron()
    assert mail.labels(*BAD[:2]) == ["ham", "ham"]


def test_sort_leaves_alone_what_a_person_has_dealt_with(nb):
    mail = Mailbox(nb).train()
    nb.write("Maildir/dovecot-keywords", "0 $NotJunk\n")
    mail.folder(".Sent").put(sent("A <friend@example.org>, me@example.org"), "S")
    for flags in "R", "F", "a":
        mail.inbox.put(spam(), flags)
    mail.inbox.put(spam().replace(b"someone@", b"Friend@"))
    mail.inbox.put(spam(), "S")
    mail.inbox.put(unread := spam())
    mail.run("sort", "Maildir", "-t", "100%")
    senders = b"me@example.org", b'"friend@example.org" <x@example.org>'
    posing = [spam().replace(b"someone@example.org", sender) for sender in senders]
    mail.inbox.put(just_read := spam(), "S")
    for message in posing:
        mail.inbox.put(message)
    mail.run("sort", "Maildir", "-t", "60%")
    assert mail.junk.messages() == sorted([*BAD, *posing, unread, just_read])


@pytest.mark.parametrize("lines", LINES)
def test_nothing_is_junked_without_enough_good_mail(nb, capfd, lines):
    mail = Mailbox(nb, lines, good=GOOD[:12]).train()
    mail.receive(message := spam())
    mail.cron()
    assert message in mail.inbox.messages()
    assert capfd.readouterr().err.count("nothing is junked") == 1
    for good in GOOD[12:]:
        mail.inbox.put(good, "RS")
    mail.cron()
    mail.cron()
    assert message in mail.junk.messages()


def test_a_sort_heeds_corrections_that_are_not_learned_yet(mail, nb):
    def newsletter():
        return letter("weekly gardening digest, roses and tulips " + BAD[0].decode()[-150:])

    issues = [newsletter() for _ in range(4)]
    mail.receive(*issues)
    mail.cron()
    for issue in issues:
        mail.junk.drag(issue, mail.archive)
    mail.inbox.put(latest := newsletter())
    before = nb.model()
    mail.run("sort", "Maildir")
    assert (latest in mail.inbox.messages(), nb.model()) == (True, before)


def test_a_small_model_stops_junking_while_no_one_looks(mail):
    mail.receive(*(spam() for _ in range(25)))
    mail.receive(message := spam())
    assert message in mail.inbox.messages()


def test_the_model_allows_for_how_much_spam_arrives(nb):
    def odds():
        scores = nbcli.load("nb-model.json").classify(probe).log_scores
        return scores["spam"] - scores["ham"]

    mail, probe = Mailbox(nb, good=[ham() for _ in range(200)]).train(), ham()
    before = odds()
    mail.receive(*(make() for make in [ham, spam] * 40))
    mail.cron()
    assert sum(entry["documents"] for entry in nb.model()["classes"].values()) == 220
    assert odds() > before + 0.5


def test_a_model_that_began_without_spam_is_calibrated_once_it_has_some(nb):
    mail = Mailbox(nb, good=[ham() for _ in range(100)], bad=[]).train()
    for message in BAD:
        mail.junk.put(message, "S")
    mail.cron()
    assert nb.model()["blend"]["fitted_at"] == 120


def test_the_log_is_readable_private_and_bounded(mail):
    hostile = spam().replace(b"hello", b"=?utf-8?q?Gr=C3=BC=C3=9Fe=1B[2J=0Aforged?=")
    mail.receive(hostile)
    mail.junk.drag(hostile, mail.archive)
    mail.cron()
    mail.tell(None, hostile)
    rows = [line.split(" | ")[1:] for line in mail.log().splitlines()[-3:]]
    assert [row[0] for row in rows] == ["moved to Junk", "learned as ham", "forgotten"]
    assert [row[1][:9] for row in rows] == ["spam at 9", "you moved", "nb forget"]
    assert {tuple(row[2:]) for row in rows} == {("someone@example.org", "Grüße [2J forged")}
    (path := mail.inbox.path / "nb.log").write_text("old\n" * 250_000)
    mail.receive(spam())
    assert (len(mail.log().splitlines()), stat.S_IMODE(path.stat().st_mode)) == (1, 0o600)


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
    mail.inbox.put(rescued := spam())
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


@pytest.mark.parametrize("lines", LINES)
@pytest.mark.parametrize("seed", range(3))
def test_the_latest_act_wins_and_no_mail_is_lost(nb, seed, lines):
    chance, mail = random.Random(seed), Mailbox(nb, lines).train()
    labels = {mail.inbox: "ham", mail.archive: "ham", mail.junk: "spam"}
    kept, in_play = [*GOOD, *BAD], []
    meant = {}  # by each message's latest act
    # nb can only see a drag that takes a message from where it last saw it to somewhere else.
    seen_in, dragged = {}, set()

    def home(message):
        return next(box for box in mail.boxes if message in box.messages())

    def cron():
        mail.cron()
        assert sorted(m for box in mail.boxes for m in box.messages()) == sorted(kept)
        assert dict(zip(meant, mail.labels(*meant), strict=True)) == meant
        seen_in.update({message: home(message) for message in in_play})
        dragged.clear()

    for _ in range(90):
        step = chance.choice(STEPS)
        message = chance.choice(in_play) if in_play else None
        if step == "deliver" or not message:
            mail.inbox.put(message := chance.choice([ham, spam])())
            kept.append(message)
            in_play.append(message)
        elif step == "drag" and message in seen_in:
            target = chance.choice(
                [b for b in labels if b not in (home(message), seen_in[message])]
            )
            home(message).drag(message, target, chance.choice(["", "S"]))
            meant[message] = labels[target]
            dragged.add(message)
        elif step == "read":
            home(message).read(message)
        elif step == "delete" and message not in dragged:
            meant.setdefault(message, *mail.labels(message))
            path = home(message).drag(message, mail.trash)
            in_play.remove(message)
            if chance.random() < 0.5:
                path.unlink()
                kept.remove(message)
        elif step == "tell":
            meant[message] = chance.choice(["ham", "spam", None])
            mail.tell(meant[message], message)
            seen_in[message] = home(message)
        elif step == "age":
            for box in mail.boxes:
                box.age(2)
        elif step == "cron":
            cron()
    cron()
    assert len(meant) > 3
