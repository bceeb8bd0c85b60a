"""Real IMAP servers with one account, run by an ordinary user on a loopback port."""

import grp
import os
import socket
import ssl
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from conftest import ROOT
from homes import AS_USER, USER, mirror, wait_for
from imapclient import IMAPClient

PASSWORD = "sécret word"
CYRUS = ROOT / "build/mail-servers/usr/lib/cyrus/bin/master"
GROUP = grp.getgrgid(USER.pw_gid).gr_name


class Server:
    """`port` speaks TLS, and `plain_port` offers STARTTLS."""

    def __init__(self, folder):
        self.folder, self.certificate = folder, folder / "certificate"
        with (
            socket.create_server(("127.0.0.1", 0)) as first,
            socket.create_server(("127.0.0.1", 0)) as second,
        ):
            self.port, self.plain_port = first.getsockname()[1], second.getsockname()[1]
        self.url = f"imaps://me@localhost:{self.port}"
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key "
            "-out certificate -subj /CN=localhost -addext subjectAltName=DNS:localhost"
        )
        subprocess.run(command.split(), cwd=folder, capture_output=True, check=True)

    def client(self, user="me"):
        context = ssl.create_default_context(cafile=self.certificate)
        client = IMAPClient("localhost", self.port, ssl_context=context, timeout=90)
        client.plain_login(user, PASSWORD)
        return client

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    @contextmanager
    def running(self, command, env=None):
        (self.folder / "log").touch()
        subprocess.run(["chown", "-hR", f"{USER.pw_uid}:{USER.pw_gid}", self.folder], check=True)
        env = {"PATH": "/usr/bin:/usr/sbin:/bin", **(env or {})}
        with (
            (self.folder / "log").open("a") as log,
            subprocess.Popen(
                command, env=env, stdout=log, stderr=log, start_new_session=True, **AS_USER
            ) as process,
        ):
            try:
                wait_for(lambda: process.poll() is not None or self._is_listening(), self.log)
                assert process.poll() is None, self.log()
                yield
            finally:
                process.terminate()
                process.wait()
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, 9)

    def _is_listening(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


@contextmanager
def dovecot(settings=""):
    """It serves the Maildir in its `folder`."""
    with TemporaryDirectory() as name:
        server = Server(folder := Path(name))
        (folder / "dovecot.conf").write_text(f"""
            base_dir = {folder}/run
            state_dir = {folder}/run
            log_path = {folder}/log
            default_internal_user = {USER.pw_name}
            default_login_user = {USER.pw_name}
            default_internal_group = {GROUP}
            first_valid_uid = 1
            protocols = imap
            listen = 127.0.0.1
            ssl_cert = <{folder}/certificate
            ssl_key = <{folder}/key
            auth_failure_delay = 0
            auth_mechanisms = plain xoauth2
            mail_location = maildir:~/Maildir
            mail_fsync = never
            passdb {{
              driver = static
              args = allow_all_users=yes password={{PLAIN.HEX}}{PASSWORD.encode().hex()}
            }}
            userdb {{
              driver = static
              args = uid={USER.pw_uid} gid={USER.pw_gid} home={folder}
            }}
            service anvil {{
              chroot =
              unix_listener anvil-auth-penalty {{
                mode = 0
              }}
            }}
            service imap-login {{
              chroot =
              inet_listener imap {{
                port = {server.plain_port}
              }}
              inet_listener imaps {{
                port = {server.port}
              }}
            }}
            {settings.replace("FOLDER", name)}
        """)
        with server.running(["dovecot", "-F", "-c", folder / "dovecot.conf"]):
            yield server


@contextmanager
def cyrus():
    """In its older layout, where every folder is inside INBOX and levels are parted by dots."""
    with TemporaryDirectory() as name:
        server = Server(folder := Path(name))
        mirror(CYRUS.parent, folder / "bin")
        (libraries := folder / "lib").mkdir()
        for library in CYRUS.parents[2].glob("*/libcyrus*.so.0"):
            (libraries / library.name).write_bytes(library.read_bytes())
        for part in "db", "proc", "socket", "spool":
            (folder / part).mkdir()
        (folder / "imapd.conf").write_text(
            f"configdirectory: {folder}\npartition-default: {folder}/spool\n"
            f"cyrus_user: {USER.pw_name}\nadmins: admin\nsasl_pwcheck_method: alwaystrue\n"
            f"allowplaintext: yes\nsasl_mech_list: PLAIN\n"
            f"altnamespace: no\nunixhierarchysep: no\nskiplist_unsafe: yes\n"
            f"tls_server_cert: {folder}/certificate\ntls_server_key: {folder}/key\n"
        )
        imapd = f"{folder}/bin/imapd -C {folder}/imapd.conf"
        (folder / "cyrus.conf").write_text(
            f'SERVICES {{\n  imaps cmd="{imapd} -s" listen="127.0.0.1:{server.port}"\n}}\n'
        )
        command = f"{folder}/bin/master -C {folder}/imapd.conf -M {folder}/cyrus.conf -D"
        environment = {"LD_LIBRARY_PATH": str(libraries)}
        with server.running([*command.split(), "-p", folder / "pid"], environment):
            with server.client("admin") as admin:
                admin.create_folder("user.me")
            yield server
