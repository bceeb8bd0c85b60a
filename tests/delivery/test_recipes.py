"""The recipes of the manual, taken from the page and run against the real programs."""

import os
import pty
import re
import select
import shlex
import subprocess

import homes
import pytest
from homes import Home, recipe, wait_for
from post import TRAINING, give_model, ham, learned_as, needs, serving, spam

CRONTABS = ["crontab -e", "crontab -e, to bound the model's size"]


def from_cron(nb, title):
    line = recipe(title).splitlines()[-1].split(maxsplit=5)[-1]
    assert "%" not in line  # which cron would make a line end
    run = nb.shell(f'env -i HOME="$HOME" PATH=/usr/bin:/bin sh -c {shlex.quote(line)}')
    assert run.out + run.err == ""


def through(nb, command):
    return lambda message: nb.shell(command, stdin=message)


@pytest.fixture
def home(nb):
    give_model(nb)
    return Home(nb)


def test_the_cron_line(nb):
    home = Home(nb)
    for label, message in TRAINING:
        (home.inbox if label == "ham" else home.junk).put(message, "S", days_old=9)
    nb.shell(recipe("once"))
    home.inbox.put(message := spam())
    from_cron(nb, "crontab -e")
    home.junk.drag(message, home.inbox)
    from_cron(nb, "crontab -e")
    assert learned_as(nb, message) == "ham"


def test_the_line_that_bounds_the_model(home, nb, monkeypatch):
    model = give_model(nb, size=400)
    before = model.read_bytes()
    from_cron(nb, CRONTABS[1])
    assert model.read_bytes() == before
    monkeypatch.setattr("homes.PAGE", homes.PAGE.replace("20MB", f"{len(before) // 2000}KB"))
    from_cron(nb, CRONTABS[1])
    assert model.stat().st_size < 0.6 * len(before)
    home.inbox.put(message := spam())
    from_cron(nb, "crontab -e")
    home.junk.drag(message, home.inbox)
    from_cron(nb, "crontab -e")
    assert learned_as(nb, message) == "ham"


@needs("crontab")
def test_cron_accepts_the_crontab(nb):
    if "dry run" not in nb.shell("crontab -h 2>&1", status=None).out:
        pytest.skip("this crontab cannot check a file without installing it")
    nb.write("table", "".join(map(recipe, CRONTABS)))
    nb.shell("crontab -n table")


# Delivery agents take the home folder from the password file, so each is told the test's own.
@needs("procmail")
def test_procmail(home):
    home.install("rc", f"HOME={home.path}\n" + recipe("~/.procmailrc"))
    home.check_delivery(through(home.nb, "procmail -m ./rc"))


@needs("maildrop")
def test_maildrop(home):
    home.install("rc", f'HOME="{home.path}"\n' + recipe("~/.mailfilter"))
    home.check_delivery(through(home.nb, "maildrop ./rc"))


@needs("procmail", "spamc")
def test_spamc_with_the_server_of_the_systemd_unit(home, nb):
    unit = recipe("~/.config/systemd/user/nb.service").replace("%h", str(home.path))
    arguments = re.search("ExecStart=.*/nb serve (.*)", unit)[1].split()
    procmailrc = recipe("~/.procmailrc, with nb serve")
    home.install("rc", f"HOME={home.path}\n" + procmailrc)
    with serving(nb, *arguments) as server:
        home.check_delivery(
            through(home.nb, "procmail -m ./rc"), lambda: (server.terminate(), server.wait())
        )


@needs("notmuch")
def test_notmuch(home, nb):
    def tagged():
        return sorted(nb.shell("notmuch search --output=files tag:spam").out.split())

    home.install(".notmuch-config", f"[database]\npath={home.inbox.path}\n")
    nb.shell("notmuch new\n" + recipe("once, for notmuch"))
    hook = "Maildir/.notmuch/hooks/post-new"
    home.install(hook, recipe(f"~/{hook}"), 0o755)
    missed, caught, wanted = (home.inbox.put(message) for message in (ham(), spam(), spam()))
    assert nb.shell("notmuch new").err == ""
    assert tagged() == sorted(map(str, (caught, wanted)))
    for path, change in (missed, "+spam"), (wanted, "-spam"):
        identity = re.search("Message-ID: <(.*)>", path.read_text())[1]
        nb.shell(f"notmuch tag {change} -- id:{identity}")
    assert nb.shell("notmuch new").err == ""
    assert tagged() == sorted(map(str, (caught, missed)))
    labels = [learned_as(nb, path.read_bytes()) for path in (missed, caught, wanted)]
    assert labels == ["spam", None, "ham"]


@needs("mutt")
@pytest.mark.parametrize(("key", "label"), [("S", "spam"), ("H", "ham")])
def test_the_macros_of_mutt_stop_at_no_prompt(home, nb, key, label):
    source, target = (home.inbox, home.junk) if label == "spam" else (home.junk, home.inbox)
    source.put(message := ham(), "S")
    home.install("muttrc", recipe("~/.muttrc") + f'set delete=yes folder=~/Maildir\npush "{key}q"')
    screen, terminal = pty.openpty()
    shown = bytearray()

    def has_ended():
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 4096))
        return mutt.poll() is not None

    mutt = subprocess.Popen(
        ["mutt", "-n", "-F", "muttrc", "-f", source.path],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        cwd=home.path,
        env=nb.env | {"TERM": "vt100"},
        start_new_session=True,
    )
    try:
        wait_for(has_ended, shown.decode)
    finally:
        mutt.kill()
        os.close(screen)
        os.close(terminal)
    (saved,) = target.messages()
    assert (source.files(), learned_as(nb, saved), learned_as(nb, message)) == ([], label, label)
