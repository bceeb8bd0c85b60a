"""The recipes of the manual, taken from the page and run against the real programs."""

import os
import pwd
import re
import shlex
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from conftest import BIN, ROOT, Nb
from post import TRAINING, Box, give_model, ham, learned_as, needs, serving, spam

PAGE = (ROOT / "docs/mail-recipes.md").read_text("utf-8")


def recipe(title):
    """The block that has this comment at its top."""
    pattern = rf"(?ms)^```\w+\n((?:#!/bin/sh\n)?# {re.escape(title)}\n.*?)^```$"
    return re.search(pattern, PAGE)[1]


class Home:
    def __init__(self, nb):
        self.nb, self.path = nb, nb.folder
        self.inbox, self.junk = Box(self.path / "Maildir"), Box(self.path / "Maildir/.Junk")
        (self.path / ".local/bin").mkdir(parents=True)
        (self.path / ".local/bin/nb").symlink_to(BIN / "nb")
        nb.env["HOME"] = str(self.path)

    def install(self, name, text, mode=0o600):
        self.nb.write(name, text).chmod(mode)

    def check_delivery(self, command, break_filter=None):
        """Spam goes to Junk and ham to the inbox. Without the filter, mail still arrives."""
        good, bad, unfiltered = ham(), spam(), spam()
        self.nb.shell(command, stdin=good)
        self.nb.shell(command, stdin=b"X-NB-Verdict: ham; probability=1.0000\n" + bad)
        (break_filter or (self.path / "nb-model.json").unlink)()
        self.nb.shell(command, stdin=unfiltered)

        def held(box):
            tidy = (re.sub(rb"\r|; probability=.*", b"", data).strip() for data in box.messages())
            return set(tidy)

        assert held(self.inbox) == {b"X-NB-Verdict: ham\n" + good.strip(), unfiltered.strip()}
        assert held(self.junk) == {b"X-NB-Verdict: spam\n" + bad.strip()}


@pytest.fixture
def home(nb):
    give_model(nb)
    return Home(nb)


def test_the_cron_line(nb):
    home = Home(nb)
    for label, message in TRAINING:
        (home.inbox if label == "ham" else home.junk).put(message, "S")
    nb.shell(recipe("once"))
    home.inbox.put(message := spam())
    line = recipe("crontab -e").splitlines()[-1].split(maxsplit=5)[-1]
    assert "%" not in line  # which cron would make a line end
    run = nb.shell(f'cd /; env -i HOME="$HOME" PATH=/usr/bin:/bin sh -c {shlex.quote(line)}')
    assert run.out + run.err == ""
    assert message in home.junk.messages()
    assert learned_as(nb, message) == "spam"


@needs("crontab")
def test_cron_accepts_the_crontab(nb):
    if "dry run" not in nb.shell("crontab -h 2>&1", status=None).out:
        pytest.skip("this crontab cannot check a file without installing it")
    nb.write("table", recipe("crontab -e"))
    nb.shell("crontab -n table")


# Delivery agents take the home folder from the password file, so each is told the test's own.
@needs("procmail")
def test_procmail(home):
    home.install("rc", f"HOME={home.path}\n" + recipe("~/.procmailrc"))
    home.check_delivery("procmail -m ./rc")


@needs("maildrop")
def test_maildrop(home):
    home.install("rc", f'HOME="{home.path}"\n' + recipe("~/.mailfilter"))
    home.check_delivery("maildrop ./rc")


@needs("procmail", "spamc")
def test_spamc_with_the_server_of_the_systemd_unit(home, nb):
    unit = recipe("~/.config/systemd/user/nb.service").replace("%h", str(home.path))
    arguments = re.search("ExecStart=.*/nb serve (.*)", unit)[1].split()
    procmailrc = recipe("~/.procmailrc, with nb serve")
    home.install("rc", f"HOME={home.path}\n" + procmailrc)
    with serving(nb, *arguments) as server:
        home.check_delivery("procmail -m ./rc", lambda: (server.terminate(), server.wait()))


@needs("sieve-test")
def test_sieve():
    """Dovecot serves no mail as root, and no one else can enter root's temporary folders."""
    user = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
    ids = {} if os.getuid() else {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
    with TemporaryDirectory() as folder:
        home = Home(nb := Nb(Path(folder)))
        give_model(nb)
        settings = recipe("/etc/dovecot/conf.d/95-nb.conf").replace("/etc/dovecot", folder)
        home.install("dovecot.conf", settings)
        home.install("nb/nb-filter", recipe("/etc/dovecot/nb/nb-filter"), 0o755)
        home.install("filter.sieve", recipe("~/.dovecot.sieve"))
        nb.shell(f"chown -hR {user.pw_uid} .")
        nb.shell = partial(nb.shell, **ids)
        if nb.shell(".local/bin/nb info", status=None).returncode and ids:
            pytest.skip("Dovecot refuses root, and the user nobody cannot run this nb")
        home.check_delivery(
            "cat > mail; sieve-test -c dovecot.conf -e -l maildir:$HOME/Maildir filter.sieve mail"
        )


@needs("sievec")
@pytest.mark.parametrize("label", ["ham", "spam"])
def test_the_imapsieve_scripts_compile_and_their_program_learns(home, nb, label):
    home.install("dovecot.conf", recipe("/etc/dovecot/conf.d/95-nb.conf"))
    home.install("learn.sieve", recipe(f"/etc/dovecot/nb/learn-{label}.sieve"))
    nb.shell("sievec -c dovecot.conf learn.sieve")
    home.install("nb-learn", recipe("/etc/dovecot/nb/nb-learn"), 0o755)
    message = ham()
    nb.shell(f"./nb-learn {label}", stdin=message.replace(b"\n", b"\r\n"))
    assert learned_as(nb, message) == label


def test_the_postfix_script(home, nb):
    script = recipe("/usr/local/bin/nb-postfix").replace("/usr/local/bin/nb ", "nb ")
    script = script.replace("/var/lib/nb/model.json", "nb-model.json")
    home.install("nb-postfix", script.replace("/usr/sbin/sendmail", "./sendmail"), 0o755)
    home.install("sendmail", '#!/bin/sh\necho "$@"; cat\n', 0o755)
    command, message = "./nb-postfix -f a@example.org -- b@example.org", spam()
    arguments, verdict, rest = nb.shell(command, stdin=message).stdout.split(b"\n", 2)
    assert arguments == b"-G -i -f a@example.org -- b@example.org"
    assert verdict.startswith(b"X-NB-Verdict: spam; ")
    assert rest == message
    (home.path / "nb-model.json").unlink()
    assert nb.shell(command, stdin=message, status=75).stdout == b""
