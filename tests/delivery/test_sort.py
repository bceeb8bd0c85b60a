import os
import re
import shutil
import stat
import subprocess

import pytest
from post import TRAINING, Box, give_model, ham, scored_between, spam, with_startup_code

SORT = ("sort", "Maildir", "--to", "spam=Maildir/.Junk")
PLAIN = ("sort", "in", "--to", "spam=junk")
# Links and renames fail between the folders, as they do between file systems.
OTHER_FILE_SYSTEM = """
import errno, os
def refusing(call):
    def refuse(source, target):
        if ("junk/" in source.lower()) != ("junk/" in target.lower()):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        call(source, target)
    return refuse
os.link, os.rename = refusing(os.link), refusing(os.rename)
"""
# Each fork is killed one step later than the last, and its folder is kept.
KILLED_AT_EVERY_STEP = """
import itertools, os, shutil, sys
import nbcli.cli.accounts, nbcli.delivery.filing, nbcli.readers.markup
from nbcli.cli import run

def killing(call, steps):
    def step(*arguments):
        if next(steps) == 0:
            os.kill(os.getpid(), 9)
        return call(*arguments)
    return step

for last in itertools.count():
    shutil.copytree("start", f"run{last}")
    if not os.fork():
        os.chdir(f"run{last}")
        steps = itertools.count(last, -1)
        for name in "link", "rename", "replace", "unlink", "fsync", "mkdir":
            setattr(os, name, killing(getattr(os, name), steps))
        os._exit(run(sys.argv[1:]))
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""


@pytest.fixture
def inbox(nb):
    give_model(nb)
    return Box(nb.folder / "Maildir")


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_only_confident_new_mail_moves(nb, inbox):
    moving = spam()
    staying = [ham(), b"zzyzx\n", TRAINING[1][1]]
    for message in moving, *staying:
        inbox.put(message)
    inbox.put(trashed := spam(), "ST")
    before = tree(nb.folder)
    dry = nb(*SORT, "--dry-run")
    assert tree(nb.folder) == before
    run = nb(*SORT)
    assert run.out == dry.out
    assert "-> Maildir/.Junk (spam, " in run.out
    assert run.err == "Moved 1 of 4 documents.\n"
    assert (inbox.path / ".Junk/tmp").is_dir()
    assert Box(inbox.path / ".Junk").messages() == [moving]
    assert inbox.messages() == sorted([*staying, trashed])


@pytest.mark.parametrize("fault", ["", OTHER_FILE_SYSTEM], ids=["rename", "copy"])
def test_a_message_keeps_its_time_flags_and_keywords(nb, inbox, fault):
    junk = Box(inbox.path / ".Junk")
    nb.write("Maildir/dovecot-keywords", "0 $Forwarded\n1 work\n")
    nb.write("Maildir/.Junk/dovecot-keywords", "0 Work\n1 Junk\n")
    os.utime(nb.write("Maildir/.Junk/dovecot-uidlist.lock", "stale"), (0, 0))
    time = inbox.put(message := spam(), "PSab", 9, "1.host,S=99,U=17").stat().st_mtime_ns
    inbox.put(unread := spam())
    nb(*SORT, env=with_startup_code(nb, fault))
    moved = junk.file_of(message)
    assert moved.name.endswith(",S=99:2,PSac")
    assert ",U=" not in moved.name
    assert (moved.parent.name, moved.stat().st_mtime_ns) == ("cur", time)
    assert (junk.path / "dovecot-keywords").read_text() == "0 Work\n1 Junk\n2 $Forwarded\n"
    assert junk.file_of(unread).parent.name == "new"
    assert (inbox.files(), os.listdir(junk.path / "tmp")) == ([], [])


def test_a_message_stays_if_its_keyword_cannot_go_with_it(nb, inbox):
    junk = Box(inbox.path / ".Junk")
    nb.write("Maildir/dovecot-keywords", "0 work\n")
    nb.write("Maildir/.Junk/dovecot-keywords", "".join(f"{n} k{n}\n" for n in range(26)))
    inbox.put(staying := spam(), "a")
    inbox.put(moving := spam())
    assert "keywords are in use" in nb.refuses(*SORT, "-q")
    assert (inbox.messages(), junk.messages()) == ([staying], [moving])


def test_a_message_dragged_back_stays_and_the_record_rests(nb, inbox):
    inbox.put(message := spam())
    nb(*SORT)
    Box(inbox.path / ".Junk").drag(message, inbox)
    assert nb(*SORT, "-q").stdout == b""
    before = (record := inbox.path / "nb-account.json").stat()
    nb(*SORT)
    assert inbox.messages() == [message]
    assert (record.stat().st_ino, stat.S_IMODE(before.st_mode)) == (before.st_ino, 0o600)


@pytest.mark.parametrize("listed", ["", "V\t2\n\nSent\n"])
def test_a_bare_name_is_a_folder_of_the_account_and_is_subscribed(nb, inbox, listed):
    (nb.folder / "Müll").mkdir()
    nb.write("Maildir/subscriptions", listed)
    inbox.put(message := spam())
    nb("sort", "Maildir", "--to", "spam=Müll/Neu")
    assert Box(inbox.path / ".M&APw-ll.Neu").messages() == [message]
    added = "M&APw-ll\tNeu\n" if listed else "M&APw-ll.Neu\n"
    assert (inbox.path / "subscriptions").read_text() == listed + added


def test_junking_needs_95_percent_whatever_else_is_sorted(nb, inbox):
    give_model(nb, size=400)
    inbox.put(likely := scored_between(nb, 0.82, 0.94))
    inbox.put(good := ham())
    inbox.put(bad := spam())
    assert "below the 95% threshold" in nb(*SORT, "-n").err
    nb("sort", "Maildir", "--to", "ham=Good")
    held = [Box(inbox.path / name).messages() for name in ("", ".Good", ".Junk")]
    assert held == [[likely], [good], [bad]]


def test_plain_files_are_never_overwritten_and_some_never_move(nb):
    give_model(nb)
    envelope = b"From a@example.org Thu Aug 22 13:17:22 2002\n"
    nb.write("junk/a.txt", "here first")
    nb.write("in/a.txt", first := spam())
    nb.write("in/a-2.txt", second := spam())
    nb.write("in/mbox", envelope + spam() + envelope + spam())
    nb.write("in/table.csv", spam())
    nb.write("in/picture", b"\x89PNG")
    nb.write("in/filed/b.txt", spam())
    (nb.folder / "in/link").symlink_to("filed/b.txt")
    assert "Skipped files of several documents: 2." in nb(*PLAIN).err
    moved = {path.name: data for path, data in tree(nb.folder / "junk").items()}
    assert moved == {"a.txt": b"here first", "a-2.txt": second, "a-3.txt": first}
    left = {".nb-sorted.json", "mbox", "table.csv", "picture", "filed", "link"}
    assert set(os.listdir(nb.folder / "in")) == left


def test_it_goes_on_past_a_file_that_cannot_be_read(nb, inbox):
    inbox.put(b"\x1f\x8b\x08 damaged", name="broken")
    inbox.put(spam())
    assert "broken" in nb.refuses(*SORT, "-q")
    assert len(inbox.files()) == 1


def test_a_full_disk_leaves_the_message_for_next_time(nb, inbox):
    inbox.put(message := spam())
    full = "import shutil\ndef full(*_): raise OSError(28, 'No space')\nshutil.copyfileobj = full"
    assert "No space" in nb.refuses(
        *SORT, "-q", env=with_startup_code(nb, OTHER_FILE_SYSTEM + full)
    )
    assert (inbox.messages(), os.listdir(inbox.path / ".Junk/tmp")) == ([message], [])
    nb(*SORT)
    assert inbox.messages() == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Maildir --to spma=junk", "did you mean 'spam'"),
        ("Maildir --to junk", "LABEL=FOLDER"),
        ("Maildir --to spam=a --to Spam=b", "twice"),
        ("Maildir --to spam=./nb-model.json", "not a folder"),
        ("missing --to spam=junk", "not a folder"),
    ],
)
def test_a_refusal_changes_nothing(nb, inbox, line, cause):
    inbox.put(spam())
    before = tree(nb.folder)
    assert cause in nb.refuses("sort", *line.split())
    assert tree(nb.folder) == before


def test_several_sorts_at_once(nb, inbox):
    messages = sorted(spam() for _ in range(60))
    for message in messages:
        inbox.put(message)
    sorts = [nb.start(*SORT, stdout=subprocess.PIPE) for _ in range(3)]
    assert sum(len(sort.communicate()[0].splitlines()) for sort in sorts) == len(messages)
    assert [sort.returncode for sort in sorts] == [0, 0, 0]
    assert (inbox.messages(), Box(inbox.path / ".Junk").messages()) == ([], messages)


@pytest.mark.parametrize("fault", ["", OTHER_FILE_SYSTEM], ids=["rename", "copy"])
@pytest.mark.parametrize("command", [SORT, PLAIN], ids=["maildir", "plain"])
def test_a_kill_at_any_step_loses_and_duplicates_nothing(nb, monkeypatch, command, fault):
    from nbcli.cli import run

    arguments = [*command, "-q", "-m", str(give_model(nb))]
    good, *bad = messages = [ham(), spam(), spam()]
    for number, message in enumerate(messages):
        if command == SORT:
            Box(nb.folder / "start/Maildir").put(message)
        else:
            nb.write(f"start/in/{number}.txt", message)
    nb.write("kills.py", fault + KILLED_AT_EVERY_STEP)
    nb.shell(f"python kills.py {subprocess.list2cmdline(arguments)}")

    def held(folder):
        files = [
            path
            for path in folder.rglob("*")
            if path.is_file() and not re.match(r"\.*(nb[-.][sal]|subscriptions)", path.name)
        ]
        return sorted(("junk" in str(p.relative_to(folder)).lower(), p.read_bytes()) for p in files)

    runs = list(nb.folder.glob("run*"))
    assert len(runs) > 10
    for folder in runs:
        assert set(messages) <= {data for _, data in held(folder)}
        for unread in list(folder.rglob("new/*")):
            shutil.move(unread, unread.parent.parent / "cur" / f"{unread.name}:2,S")
        monkeypatch.chdir(folder)
        assert run(arguments) == 0
        assert held(folder) == sorted([(False, good), *((True, message) for message in bad)])
