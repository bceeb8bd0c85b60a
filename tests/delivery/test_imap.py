"""An IMAP account, on real servers. The rule itself is tested on Maildirs, in test_rule.py."""

import imaplib
import os
import socket
import threading
from contextlib import ExitStack
from datetime import datetime

import pytest
from imap_servers import CYRUS, PASSWORD, cyrus, dovecot
from maildirs import BAD, GOOD
from post import ham, learned_as, needs, sent, spam, with_startup_code

from nbcli.cli import run

pytestmark = needs("dovecot", "/usr/lib/dovecot/imap", "openssl")

SEEN, FLAGGED, DELETED = rb"\Seen", rb"\Flagged", rb"\Deleted"
ARRIVED = datetime(2020, 2, 3, 4, 5, 6)
SERVERS = {
    "dovecot": dovecot,
    "no MOVE": lambda: dovecot("imap_capability = IMAP4rev1 UIDPLUS"),
    "no extension": lambda: dovecot("imap_capability = IMAP4rev1"),
    "cyrus": cyrus,
}
on_each_server = pytest.mark.parametrize(
    "server", [pytest.param(n, marks=[needs(CYRUS)] * (n == "cyrus")) for n in SERVERS]
)
# Runs before nb, and notes each command that it sends.
SPY = """
import imaplib
send = imaplib.IMAP4.send
def spy(self, data):
    with open("commands", "ab") as file:
        file.write(data)
    send(self, data)
imaplib.IMAP4.send = spy
"""


def crlf(message):
    return message.replace(b"\n", b"\r\n")


class Account:
    """A user with a mail reader, and with the password in ~/.netrc."""

    def __init__(self, nb, server, client):
        self.nb, self.server, self.url, self.client = nb, server, server.url, client
        self.prefix = "INBOX." if b"XMOVE" in client.capabilities() else ""
        nb.env |= {"HOME": str(nb.folder), "SSL_CERT_FILE": str(server.certificate)}
        nb.env |= with_startup_code(nb, SPY)
        nb.write(".netrc", f'machine localhost login me password "{PASSWORD}"').chmod(0o600)

    def name(self, folder):
        return folder if folder == "INBOX" else self.prefix + folder

    def put(self, folder, *messages, flags=()):
        if not self.client.folder_exists(self.name(folder)):
            self.client.create_folder(self.name(folder))
        for message in messages:
            self.client.append(self.name(folder), crlf(message), flags, ARRIVED)

    def trained(self, junk="Junk"):
        self.put("INBOX", *GOOD, flags=[SEEN])
        self.put(junk, *BAD, flags=[SEEN])
        self.nb("train", "-q", self.url)
        return self

    def cron(self):
        """Returns the commands that it sent."""
        self.nb.write("commands", "")
        ran = self.nb.shell(f"nb train -q --update {self.url}; nb sort -q {self.url}")
        assert (ran.out, ran.err) == ("", "")
        return (self.nb.folder / "commands").read_text().splitlines()

    def _fetched(self, folder):
        self.client.select_folder(self.name(folder), readonly=True)
        found = self.client.fetch(self.client.search(), ["BODY.PEEK[]", "FLAGS", "INTERNALDATE"])
        return {uid: (m[b"BODY[]"].replace(b"\r", b""), m) for uid, m in found.items()}

    def held(self, folder):
        """Each message, with its flags and its date."""
        return sorted(
            (data, sorted(set(m[b"FLAGS"]) - {rb"\Recent"}), m[b"INTERNALDATE"])
            for data, m in self._fetched(folder).values()
        )

    def shown(self, folder):
        return [data for data, flags, _ in self.held(folder) if DELETED not in flags]

    def drag(self, message, source, target):
        uids = [uid for uid, (data, _) in self._fetched(source).items() if data == message]
        self.client.select_folder(self.name(source))
        self.client.add_flags(uids, [SEEN])
        self.client.copy(uids, self.name(target))
        self.client.delete_messages(uids)
        self.client.expunge()

    @property
    def home(self):
        return self.nb.folder / f".local/state/nb/me@localhost:{self.server.port}"

    def log(self):
        return (self.home / "nb.log").read_text()


@pytest.fixture
def account_on(nb):
    with ExitStack() as stack:

        def start(server):
            server = stack.enter_context(server)
            return Account(nb, server, stack.enter_context(server.client()))

        yield start


@pytest.fixture
def account(account_on):
    return account_on(dovecot())


def downloads(commands):
    """How many messages were fetched whole."""
    return sum(len(line.split()[3].split(",")) for line in commands if "BODY.PEEK[]" in line)


@on_each_server
def test_two_lines_junk_spam_and_change_nothing_else(account_on, nb, server):
    account = account_on(SERVERS[server]()).trained()
    account.put("INBOX", good := ham(), missed := ham(), rescued := spam())
    account.put("INBOX", bad := spam(), flags=[b"$Work"])
    account.put("INBOX", ham(), flags=[DELETED])
    inbox, junk = account.held("INBOX"), account.held("Junk")
    assert downloads(account.cron()) == 4
    moved = [held for held in inbox if held[0] in (bad, rescued)]
    assert account.held("Junk") == sorted(junk + moved)
    assert [h for h in account.held("INBOX") if h[0] not in (bad, rescued)] == [
        held for held in inbox if held not in moved
    ]
    assert not {bad, rescued} & {*account.shown("INBOX")}

    account.drag(rescued, "Junk", "INBOX")
    account.drag(missed, "INBOX", "Junk")
    assert downloads(account.cron() + account.cron()) == 0
    labels = [learned_as(nb, message) for message in (good, bad, rescued, missed)]
    assert (labels, rescued in account.shown("INBOX")) == ([None, None, "ham", "spam"], True)
    assert account.log().count("| moved to Junk |") == 2
    assert "2 moved, 1 rescued from Junk, 1 missed" in nb("info").out


@on_each_server
def test_a_folder_that_nb_makes_is_subscribed(account_on, nb, server):
    account = account_on(SERVERS[server]()).trained()
    account.put("INBOX", bad := spam())
    nb("sort", account.url, "--to", "spam=Später/Müll")
    assert account.shown("Später.Müll") == [bad]
    assert account.name("Später.Müll") in [n for *_, n in account.client.list_sub_folders()]


@pytest.mark.parametrize("server", ["dovecot", "no MOVE"])
def test_a_kill_or_a_dropped_connection_loses_and_doubles_nothing(account_on, nb, server):
    account, good = account_on(SERVERS[server]()), [ham() for _ in range(30)]
    account.put("INBOX", *good, flags=[SEEN])
    account.trained()
    lines = [["train", "-q", "--update", account.url], ["sort", "-q", account.url]]

    def is_cut_short(last):
        """Runs the cron line in a fork, with one of the two accidents after its `last` command."""
        if pid := os.fork():
            return os.waitpid(pid, 0)[1] != 0
        send, count = imaplib.IMAP4.send, 0

        def unlucky(self, data):
            nonlocal count
            send(self, data)
            if (count := count + 1) == last and (last + len(server)) % 2:
                os._exit(9)
            if count == last:
                socket.socket.shutdown(self.sock, socket.SHUT_RDWR)

        try:
            imaplib.IMAP4.send = unlucky
            os.environ.update(nb.env)
            os.chdir(nb.folder)
            os._exit(max(map(run, lines)))
        finally:
            os._exit(70)

    bad, missed = [], []
    for last in range(1, 200):
        account.put("INBOX", caught := spam())
        account.put("Junk", dragged := spam())
        bad, missed = [*bad, caught], [*missed, dragged]
        if not is_cut_short(last):
            break
        assert not is_cut_short(0)
    assert 20 < last < 199
    assert account.shown("INBOX") == sorted(GOOD + good)
    assert account.shown("Junk") == sorted(BAD + bad + missed)
    assert nb.model()["classes"]["spam"]["documents"] == len(BAD + missed)
    assert account.log().count("| moved to Junk |") == len(bad)
    assert account.log().count("| learned as spam |") == len(missed)


def test_a_new_uidvalidity_downloads_and_teaches_nothing(account, nb):
    account.trained().put("INBOX", spam())
    account.cron()
    model, log = nb.model(), account.log()
    before = account.client.select_folder("Junk", readonly=True)[b"UIDVALIDITY"]
    account.client.unselect_folder()
    for path in account.server.folder.glob("Maildir/**/dovecot*"):
        if "uidvalidity" not in path.name:
            path.unlink()
    with account.server.client() as client:
        assert client.select_folder("Junk", readonly=True)[b"UIDVALIDITY"] != before
    assert downloads(account.cron()) == 0
    assert (nb.model(), account.log()) == (model, log)


def test_special_use_comes_before_names_and_all_mail_counts_once(account_on, nb):
    uses = {"Quarantine": "Junk", "Everything": "All", "Outgoing": "Sent"}
    boxes = "".join(f"mailbox {n} {{\nspecial_use = \\{use}\n}}\n" for n, use in uses.items())
    account = account_on(dovecot(f"namespace inbox {{\ninbox = yes\n{boxes}}}"))
    account.put("Everything", *GOOD, archived := ham(), flags=[SEEN])
    account.put("A label", *GOOD[:5], flags=[SEEN])
    account.put("Outgoing", sent("friend@example.org"), flags=[SEEN])
    account.trained(junk="Quarantine")
    sizes = {label: held["documents"] for label, held in nb.model()["classes"].items()}
    assert sizes == {"ham": len(GOOD) + 2, "spam": len(BAD)}
    assert learned_as(nb, archived) == "ham"
    new = [spam(), spam("friend@example.org")]
    for folder in "INBOX", "Everything":
        account.put(folder, *new)
    assert downloads(account.cron()) == 2
    assert account.shown("Quarantine") == sorted([*BAD, new[0]])


def test_going_from_a_maildir_to_its_url_teaches_no_earlier_move(account, nb):
    account.put("INBOX", *GOOD, flags=[SEEN])
    account.put("Junk", *BAD)
    account.put("INBOX", junked := spam())
    nb.shell(f"nb train {account.server.folder}/Maildir && nb sort {account.server.folder}/Maildir")
    account.cron()
    assert (junked in account.shown("Junk"), learned_as(nb, junked)) == (True, None)


def test_a_first_training_takes_the_newest_of_each_folder(account, nb):
    fewer = "from nbcli.delivery.stores import imap_store\nimap_store._NEWEST = 15\n"
    with_startup_code(nb, SPY + fewer)
    account.trained().put("INBOX", later := ham(), flags=[SEEN, FLAGGED])
    assert downloads(account.cron()) == 1
    labels = [learned_as(nb, message) for message in (GOOD[-16], GOOD[-15], BAD[-16], later)]
    assert labels == [None, "ham", None, "ham"]


def test_other_commands_read_a_folder_by_its_url(account, nb):
    account.trained().put("Entwürfe.Alt", good := ham(), spam())
    folder = f"{account.url}/Entwürfe/Alt"
    results = nb.json("classify", folder)
    assert [result["label"] for result in results] == ["ham", "spam"]
    (explained,) = nb.json("explain", results[0]["source"])
    (alone,) = nb.json("classify", nb.write("good.eml", good))
    assert explained["probability"] == alone["probability"]
    (measured,) = nb.json("eval", f"ham={account.url}/INBOX", f"spam={account.url}/Junk")
    assert measured["documents"] == len(GOOD + BAD)
    assert [flags for _, flags, _ in account.held("Entwürfe.Alt")] == [[], []]
    for command in "classify", "sort":
        assert "Nowhere" in nb.refuses(command, f"{account.url}/Nowhere")


@pytest.mark.parametrize("option", ["--password-command", "--token-command"])
def test_the_command_is_remembered_and_the_secret_is_not(account, nb, option):
    (nb.folder / ".netrc").unlink()
    account.put("INBOX", *GOOD, flags=[SEEN])
    account.put("Junk", *BAD)
    assert "no password" in nb.refuses("train", account.url)
    nb.env["SECRET"] = PASSWORD
    nb("train", account.url, option, "printenv SECRET")
    account.put("INBOX", bad := spam())
    commands = account.cron()
    assert bad in account.shown("Junk")
    assert any("XOAUTH2" in line for line in commands) == (option == "--token-command")
    for path in [*account.home.iterdir(), *nb.folder.glob("*nb-model*")]:
        assert b"cret word" not in path.read_bytes()
    assert account.home.stat().st_mode & 0o077 == 0


def test_forgetting_a_message_takes_its_text_out_of_the_cache(account, nb):
    account.trained().put("Junk", private := spam("doctor@clinic.example"))
    account.cron()
    assert "doctor@clinic" in account.log()
    nb("forget", nb.write("private.eml", private))
    account.cron()
    assert (learned_as(nb, private), "doctor@clinic" in account.log()) == (None, False)


def test_starttls_is_required_before_a_password(account_on, nb):
    account = account_on(dovecot()).trained()
    plain = f"imap://me@localhost:{account.server.plain_port}"
    assert len(nb.json("classify", f"{plain}/Junk")) == len(BAD)

    heard = []

    def without_tls(listener):
        with listener.accept()[0] as connection, connection.makefile("rwb", 0) as client:
            client.write(b"* OK ready\r\n")
            for line in client:
                heard.append(line.split()[1])
                client.write(b"* CAPABILITY IMAP4rev1\r\n%s OK done\r\n" % line.split()[0])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=without_tls, args=[listener], daemon=True).start()
        url = f"imap://me@localhost:{listener.getsockname()[1]}"
        assert "no STARTTLS" in nb.refuses("train", url)
    assert set(heard) == {b"CAPABILITY"}


def test_each_way_of_not_getting_in_has_its_message(account, nb):
    def refusal(url=account.url, *more, **env):
        message = nb.refuses("train", url, *more, env=env)
        assert len(message.splitlines()) == 1
        assert "hunter2" not in message
        return message

    assert "refused the login" in refusal(account.url, "--password-command", "echo hunter2")
    assert "failed, or printed nothing" in refusal(account.url, "--password-command", "false")
    assert "without a password" in refusal(account.url.replace("me@", "me:hunter2@"))
    assert "certificate is not trusted" in refusal(SSL_CERT_FILE=os.devnull)
    by_address = account.url.replace("localhost", "127.0.0.1")
    assert "mismatch" in refusal(by_address, "--password-command", "echo hunter2")
    with_startup_code(nb, "from nbcli.readers import imap\nimap._TIMEOUT_SECONDS = 0.2\n")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"imaps://me@localhost:{silent.getsockname()[1]}"
        assert "gave no answer" in refusal(url)
    assert "cannot connect" in refusal(url)
    assert not (nb.folder / "nb-model.json").exists()


def test_a_full_quota_leaves_the_message_for_the_next_run(account_on, nb):
    quota = "plugin {\nquota = count\nquota_vsizes = yes\nquota_rule = *:messages=42\n}"
    account = account_on(dovecot(f"mail_plugins = quota\nimap_capability = IMAP4rev1\n{quota}"))
    account.trained().put("INBOX", bad := spam(), ham())
    assert "over its quota" in nb.refuses("sort", account.url)
    assert bad in account.shown("INBOX")
    account.client.select_folder("Junk")
    account.client.delete_messages([1, 2])
    account.client.expunge()
    account.cron()
    assert (bad in account.shown("Junk"), bad in account.shown("INBOX")) == (True, False)
