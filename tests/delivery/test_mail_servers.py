"""The recipes for Dovecot, Postfix and Exim, against the real servers.

Each runs as an ordinary user, on Unix sockets in a temporary folder. `.ci/mail-programs` gets them.
"""

import base64
import grp
import imaplib
import random
import re
import smtplib
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from conftest import ROOT, Nb
from homes import USER, Home, connected, mirror, nb_for_the_user, recipe, wait_for
from post import Box, give_model, ham, learned_as, letter, needs, scored_between, spam

UNPACKED = ROOT / "build/mail-servers"
DOVECOT = ("dovecot", "sievec", "/usr/lib/dovecot/imap", "/usr/lib/dovecot/lmtp")
GROUP = grp.getgrgid(USER.pw_gid).gr_name


@pytest.fixture(scope="module")
def programs():
    """Not pytest's temporary folders, which no other user may enter."""
    with TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        if UNPACKED.exists():
            mirror(UNPACKED / "usr", folder / "usr", "share")
        yield folder, nb_for_the_user(folder)


@pytest.fixture
def home(programs):
    with TemporaryDirectory() as folder:
        give_model(nb := Nb(Path(folder)), size=400)
        yield Home(nb, programs[1])


def placed(home, title):
    """A recipe, with the system's folders replaced by the test's."""
    text = recipe(title).replace("/var/lib/nb/model.json", f"{home.path}/nb-model.json")
    text = text.replace("/usr/local/bin", f"{home.path}/.local/bin")
    return re.sub(r"/etc/dovecot|/run/nb", str(home.path), text)


def crlf(message):
    return message.replace(b"\n", b"\r\n")


def send(path, message, kind=smtplib.SMTP):
    class Client(kind):
        def _get_socket(self, *_):
            return connected(path)

        connect = smtplib.SMTP.connect

    with Client("socket", local_hostname="example.org") as client:
        client.sendmail("a@example.org", "b@example.org", crlf(message))


def serving_the_system(home):
    command = re.search("ExecStart=(.*)", placed(home, "/etc/systemd/system/nb.service"))[1]
    return home.running(command, home.path / "nb.sock")


@contextmanager
def dovecot(home):
    base = f"""
        base_dir = {home.path}/run
        state_dir = {home.path}/run
        log_path = {home.path}/dovecot.log
        default_internal_user = {USER.pw_name}
        default_login_user = {USER.pw_name}
        default_internal_group = {GROUP}
        first_valid_uid = 1
        # Less than usual, so that the small model of the tests needs the recipe's limits.
        default_vsz_limit = 64M
        protocols = imap lmtp
        ssl = no
        disable_plaintext_auth = no
        lmtp_add_received_header = no
        mail_location = maildir:~/Maildir
        passdb {{
          driver = static
          args = password=secret
        }}
        userdb {{
          driver = static
          args = uid={USER.pw_uid} gid={USER.pw_gid} home={home.path}
        }}
        service anvil {{
          chroot =
        }}
        service imap-login {{
          chroot =
          inet_listener imap {{
            port = 0
          }}
          unix_listener {home.path}/imap.sock {{
          }}
        }}
        protocol lmtp {{
          mail_plugins = sieve
        }}
        plugin {{
          sieve_filter_exec_timeout = 90s
          sieve_pipe_exec_timeout = 90s
        }}
    """
    home.install("dovecot.conf", base + placed(home, "/etc/dovecot/conf.d/95-nb.conf"))
    for name in "nb-filter", "nb-learn", "learn-spam.sieve", "learn-ham.sieve":
        home.install(f"nb/{name}", recipe(f"/etc/dovecot/nb/{name}"), 0o755)
    home.install(".dovecot.sieve", recipe("~/.dovecot.sieve"))
    home.hand_over()
    home.run("sievec -c dovecot.conf nb")
    with home.running("dovecot -F -c dovecot.conf", home.path / "run/lmtp") as server:
        try:
            yield lambda message: send(home.path / "run/lmtp", message, smtplib.LMTP)
        finally:
            server.terminate()
            server.wait()


class Imap(imaplib.IMAP4):
    def _create_socket(self, _timeout):
        return connected(self.host)

    def act(self, folder, message, *command):
        assert self.select(f'"{folder}"')[0] == "OK"
        identity = re.search(rb"Message-ID: (.*)", message)[1].decode()
        uid = self.uid("SEARCH", "HEADER", "Message-ID", identity)[1][0].decode()
        assert self.uid(command[0], uid, *command[1:])[0] == "OK"
        self.check()


@needs(*DOVECOT)
def test_dovecot_filters_what_comes_by_lmtp(home):
    with dovecot(home) as deliver:
        home.check_delivery(deliver)


@needs(*DOVECOT)
def test_dovecot_teaches_what_is_dragged_but_not_what_is_deleted(home):
    attachment = base64.encodebytes(random.Random(0).randbytes(10 << 20)).decode()
    text = ham().partition(b"\n\n")[2].decode()
    missed = b"Content-Type: multipart/mixed; boundary=b\n" + letter(
        f"--b\n\n{text}\n--b\nContent-Type: application/pdf\n"
        f"Content-Transfer-Encoding: base64\n\n{attachment}--b--"
    )
    wanted, deleted = spam(), spam()
    with dovecot(home) as deliver, Imap(str(home.path / "imap.sock")) as imap:
        for message in missed, wanted, deleted:
            deliver(message)
        imap.login("b@example.org", "secret")
        imap.create('"Deleted Messages"')
        imap.act("INBOX", missed, "MOVE", "Junk")
        imap.act("Junk", wanted, "MOVE", "INBOX")
        imap.act("Junk", deleted, "MOVE", '"Deleted Messages"')
    (large,) = home.junk.messages()
    (rescued,) = home.inbox.messages()
    (binned,) = Box(home.inbox.path / ".Deleted Messages").messages()
    assert b"X-NB-Verdict: " in large
    labels = [learned_as(home.nb, message) for message in (large, rescued, binned)]
    assert labels == ["spam", "ham", None], home.log()


@needs(*DOVECOT)
def test_dovecot_shows_a_folder_that_a_sort_has_made(home):
    with dovecot(home) as deliver, Imap(home.path / "imap.sock") as imap:
        imap.login("b@example.org", "secret")
        imap.subscribe("Junk")
        deliver(ham())
        home.run("nb sort -q ~/Maildir --to ham=Später/Lesen")
        assert {line.split()[-1] for line in imap.lsub()[1]} == {b"Junk", b"Sp&AOQ-ter.Lesen"}
        assert imap.select("Sp&AOQ-ter.Lesen") == ("OK", [b"1"])


@needs(*DOVECOT)
def test_cron_follows_imap_copies_and_keywords(home):
    copied, filed, marked = ham(), spam(), ham()
    cron = "nb train -q --update ~/Maildir && nb sort -q ~/Maildir"
    with dovecot(home) as deliver, Imap(str(home.path / "imap.sock")) as imap:
        for message in copied, filed, marked:
            deliver(message)
        delivered = [*home.inbox.messages(), *home.junk.messages()]
        home.run(cron)
        imap.login("b@example.org", "secret")
        imap.create("Archive")
        imap.act("INBOX", copied, "COPY", "Junk")
        imap.act("Junk", filed, "STORE", "+FLAGS", r"(\Seen)")
        imap.act("Junk", filed, "COPY", "Archive")
        imap.act("Junk", filed, "STORE", "+FLAGS", r"(\Deleted)")
        imap.act("INBOX", marked, "STORE", "+FLAGS", r"(\Seen $Junk)")
        assert max(path.stat().st_nlink for path in home.inbox.files()) == 2
        for _ in range(2):
            home.run(cron)
    for message, label in (copied, "spam"), (filed, "ham"), (marked, "spam"):
        (stored,) = [data for data in delivered if data.endswith(message)]
        assert learned_as(home.nb, stored) == label


@contextmanager
def postfix(home, usr, master, settings=""):
    """Postfix insists on root and on users of its own, which Samba's wrappers let it imagine."""
    users = f"root:x:0:0::/:\nnb:x:70:70::/:\npostfix:x:{USER.pw_uid}:{USER.pw_gid}::/:\n"
    home.install("passwd", users + "nobody:x:71:71::/:\n")
    Box(home.path / "Arch")
    home.install("group", f"root:x:0:\nnb:x:70:\npostdrop:x:72:\npostfix:x:{USER.pw_gid}:\n")
    wrapped = {
        "LD_PRELOAD": "libuid_wrapper.so:libnss_wrapper.so",
        "LD_LIBRARY_PATH": f"{usr}/lib/postfix",
        "UID_WRAPPER": "1",
        "UID_WRAPPER_ROOT": "1",
        "NSS_WRAPPER_PASSWD": f"{home.path}/passwd",
        "NSS_WRAPPER_GROUP": f"{home.path}/group",
        "MAIL_CONFIG": f"{home.path}/etc",
    }
    environment = " ".join(f"{name}={value}" for name, value in wrapped.items())
    home.install(
        "etc/main.cf",
        f"""compatibility_level = 3.6
myhostname = mail.example.org
mydestination =
inet_protocols = ipv4
inet_interfaces = loopback-only
queue_directory = {home.path}/queue
data_directory = {home.path}/data
meta_directory = {home.path}/etc
daemon_directory = {usr}/lib/postfix/sbin
command_directory = {usr}/sbin
shlib_directory = {usr}/lib/postfix
maillog_file = {home.path}/postfix.log
maillog_file_prefixes = {home.path}
import_environment = {environment}
export_environment = {environment}
alias_maps =
default_transport = error
virtual_mailbox_domains = example.org
virtual_mailbox_base = {home.path}
virtual_mailbox_maps = inline:{{b@example.org=Maildir/, arch@example.org=Arch/}}
virtual_alias_maps = inline:{{ {{b@example.org = b@example.org, arch@example.org}} }}
virtual_uid_maps = static:70
virtual_gid_maps = static:70
virtual_minimum_uid = 70
{settings}
""",
    )
    services = ["pickup unix n - n 1 1 pickup", "cleanup unix n - n - 0 cleanup"]
    services += ["qmgr unix n - n 1 1 qmgr", "rewrite unix - - n - - trivial-rewrite"]
    services += [f"{name} unix - - n - 0 bounce" for name in ("bounce", "defer", "trace")]
    services += [f"{name} unix - - n - 1 {name}" for name in ("proxymap", "anvil", "error")]
    services += ["virtual unix - n n - - virtual", "postlog unix-dgram n - n - 1 postlogd"]
    master = re.sub(r"(?m)^smtp +inet.*", "smtp unix n - n - - smtpd", master)
    home.install("etc/master.cf", "\n".join([*services, master]))
    queues = "active bounce corrupt defer deferred hold incoming maildrop pid private public trace"
    home.nb.shell(f"mkdir data queue && cd queue && mkdir {queues}")
    home.hand_over()
    listener = home.path / "queue/public/smtp"
    with home.running(f"env {environment} {usr}/lib/postfix/sbin/master", listener):
        yield lambda message: send(listener, message)


def arrived(home, count):
    wait_for(lambda: len(home.inbox.files()) >= count, home.log)
    return home.inbox.messages()


@needs(UNPACKED / "usr/sbin/postfix")
def test_postfix_stamps_mail_once_and_delivers_what_nb_refuses(home, programs):
    usr = programs[0] / "usr"
    script = placed(home, "/usr/local/bin/nb-postfix").replace("/usr/sbin", f"{usr}/sbin")
    home.install(".local/bin/nb-postfix", script, 0o755)
    good, bad, refused, archive = ham(), spam(), spam(), Box(home.path / "Arch")
    with postfix(home, usr, placed(home, "/etc/postfix/master.cf")) as deliver:
        deliver(good)
        deliver(b"X-NB-Verdict: ham; probability=1.0000\n" + bad)
        arrived(home, 2)
        home.install("nb-model.json", "damaged")
        deliver(refused)
        messages = arrived(home, 3)
        wait_for(lambda: not any(home.path.glob("queue/[aim]*/*")), home.log)
    for message, verdicts in (good, [b"ham"]), (bad, [b"spam"]), (refused, []):
        (stored,) = [data for data in messages if data.endswith(message.partition(b"\n\n")[2])]
        assert re.findall(rb"X-NB-Verdict: (\w+)", stored) == verdicts
    assert len(archive.files()) == 3, home.log()


@needs(UNPACKED / "usr/sbin/spamass-milter", "spamc")
def test_spamass_milter_flags_spam_and_refuses_only_the_surest(home, programs):
    usr, socket = programs[0] / "usr", home.path / "milter.sock"
    options = re.search('OPTIONS="(.*)"', placed(home, "/etc/default/spamass-milter"))[1]
    likely, certain = scored_between(home.nb, 0.97, 0.999), scored_between(home.nb, 0.99999, 1)
    with (
        postfix(home, usr, "smtp inet", f"smtpd_milters = unix:{socket}") as deliver,
        serving_the_system(home),
        home.running(f"{usr}/sbin/spamass-milter -p {socket} {options}", socket),
    ):
        deliver(b"X-Spam-Flag: YES\n" + ham())
        assert b"X-Spam-Flag: YES" not in arrived(home, 1)[0]
        deliver(likely)
        assert sum(b"X-Spam-Flag: YES" in message for message in arrived(home, 2)) == 1
        with pytest.raises(smtplib.SMTPDataError, match="550"):
            deliver(certain)


@needs(UNPACKED / "usr/sbin/exim4")
def test_exim_flags_spam_and_refuses_only_the_surest(home, programs):
    exim = programs[0] / "usr/sbin/exim4"
    main = placed(home, "Exim's main configuration")
    checks = recipe("Exim's acl_check_data, before its last accept")
    home.install(
        "exim.conf",
        f"""{main}
        primary_hostname = example.org
        exim_path = {exim}
        exim_user = {USER.pw_uid}
        exim_group = {USER.pw_gid}
        keep_environment = LD_PRELOAD : ^NSS_WRAPPER_
        spool_directory = {home.path}/spool
        log_file_path = {home.path}/exim-%s.log
        acl_smtp_rcpt = accept
        acl_smtp_data = acl_check_data
        begin acl
        acl_check_data:
        {checks}
        accept
        begin routers
        everyone:
          driver = accept
          transport = maildir
        begin transports
        maildir:
          driver = appendfile
          maildir_format
          directory = {home.path}/Maildir
          user = {USER.pw_uid}
          group = {USER.pw_gid}
        """,
    )
    # Debian's Exim will not start unless a user of this name exists.
    home.install("passwd", f"root:x:0:0::/:\nDebian-exim:x:{USER.pw_uid}:{USER.pw_gid}::/:\n")
    home.install("group", f"root:x:0:\nDebian-exim:x:{USER.pw_gid}:\n")
    wrapped = (
        "LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_PASSWD=$HOME/passwd NSS_WRAPPER_GROUP=$HOME/group"
    )
    command = f"{wrapped} {exim} -C $HOME/exim.conf -bs -odi"
    home.hand_over()

    def outcome(message):
        envelope = b"HELO example.org\nMAIL FROM:<a@example.org>\nRCPT TO:<b@example.org>\nDATA\n"
        session = crlf(envelope + message + b".\nQUIT\n")
        if "\n550 " in home.run(command, stdin=session).out:
            return "refused"
        (stored,) = arrived(home, 1)
        home.inbox.file_of(stored).unlink()
        assert (b"X-Spam-Flag: YES" in stored) == (b"X-NB-Verdict: spam" in stored)
        return "flagged" if b"X-Spam-Flag: YES" in stored else "accepted"

    with serving_the_system(home):
        assert outcome(b"X-Spam-Flag: YES\nX-NB-Verdict: spam\n" + ham()) == "accepted"
        assert outcome(scored_between(home.nb, 0.3, 0.8)) == "accepted"
        assert outcome(scored_between(home.nb, 0.97, 0.999)) == "flagged"
        assert outcome(scored_between(home.nb, 0.99999, 1)) == "refused"
    assert outcome(spam()) == "accepted"
