"""A home folder in which the recipes of the manual are installed, and a user to run them."""

import os
import pwd
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from conftest import BIN, ROOT
from post import Box, ham, spam

PAGE = (ROOT / "docs/mail-recipes.md").read_text("utf-8")
# Mail servers refuse root, so root's tests run them as nobody.
USER = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
AS_USER = {} if os.getuid() else {"user": USER.pw_uid, "group": USER.pw_gid, "extra_groups": []}


def recipe(title):
    """The block that has this comment at its top."""
    pattern = rf"(?ms)^```\w+\n((?:#!/bin/sh\n)?# {re.escape(title)}\n.*?)^```$"
    return re.search(pattern, PAGE)[1]


def wait_for(condition, explain=str):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.05)


def connected(path):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(90)
    try:
        client.connect(str(path))
    except OSError:
        client.close()
        raise
    return client


def is_listening(path):
    with suppress(OSError), connected(path):
        return True
    return False


def mirror(source, target, *left_out):
    def link_or_copy(old, new):
        try:
            os.link(old, new)
        except OSError:
            shutil.copy2(old, new)

    ignore = shutil.ignore_patterns(*left_out)
    shutil.copytree(source, target, False, ignore, link_or_copy, True, dirs_exist_ok=True)


def nb_for_the_user(folder):
    """An nb that the user can run: a copy, if Python or the project is in root's own folders."""
    with suppress(PermissionError):
        if not subprocess.run([BIN / "nb", "--version"], capture_output=True, **AS_USER).returncode:
            return BIN / "nb"
    stdlib = Path(sysconfig.get_path("stdlib"))
    mirror(stdlib, folder / "lib" / stdlib.name, "site-packages", "test", "config-*")
    for library in stdlib.parent.glob("libpython*.so*"):
        shutil.copy(library, folder / "lib")
    shutil.copy(sys.executable, folder / "python")
    for path in sys.path:
        if path.endswith("-packages") and os.path.isdir(path):
            mirror(path, folder / "packages")
    mirror(ROOT / "nbcli", folder / "packages/nbcli")
    (folder / "nb").write_text(
        f"#!/bin/sh\nexport PYTHONHOME={folder} PYTHONPATH={folder}/packages\n"
        f'LD_LIBRARY_PATH={folder}/lib exec {folder}/python -m nbcli "$@"\n'
    )
    (folder / "nb").chmod(0o755)
    return folder / "nb"


class Home:
    def __init__(self, nb, program=BIN / "nb"):
        self.nb, self.path = nb, nb.folder
        self.inbox, self.junk = Box(self.path / "Maildir"), Box(self.path / "Maildir/.Junk")
        (self.path / ".local/bin").mkdir(parents=True)
        (self.path / ".local/bin/nb").symlink_to(program)
        nb.env["HOME"] = str(self.path)

    def install(self, name, text, mode=0o600):
        self.nb.write(name, text).chmod(mode)

    def hand_over(self):
        """Give the folder, with all that is in it so far, to the user."""
        self.nb.shell(f"chown -hR {USER.pw_uid}:{USER.pw_gid} .")
        self.nb.env["PATH"] = f"{self.path}/.local/bin:/usr/bin:/usr/sbin:/bin"

    def run(self, line, **options):
        return self.nb.shell(line, **options, **AS_USER)

    def log(self):
        return "\n".join(path.read_text(errors="replace") for path in self.path.glob("*.log"))

    @contextmanager
    def running(self, line, listens_at):
        """A server of the user's, once it listens."""
        with (
            (self.path / "servers.log").open("a") as log,
            subprocess.Popen(
                ["sh", "-c", f"exec {line}"],
                cwd=self.path,
                env=self.nb.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **AS_USER,
            ) as server,
        ):
            try:
                wait_for(lambda: server.poll() is not None or is_listening(listens_at), self.log)
                assert server.poll() is None, self.log()
                yield server
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(server.pid, 9)

    def check_delivery(self, deliver, break_filter=None):
        """Spam goes to Junk and ham to the inbox. Without the filter, mail still arrives."""
        good, bad, unfiltered = ham(), spam(), spam()
        deliver(good)
        deliver(b"X-NB-Verdict: ham; probability=1.0000\n" + bad)
        (break_filter or (self.path / "nb-model.json").unlink)()
        deliver(unfiltered)

        def held(box):
            added = rb"(?m)\r|; probability=.*|^(X-Spam-|Return-Path|Delivered-To).*\n"
            return {re.sub(added, b"", data).strip() for data in box.messages()}

        assert held(self.inbox) == {b"X-NB-Verdict: ham\n" + good.strip(), unfiltered.strip()}
        assert held(self.junk) == {b"X-NB-Verdict: spam\n" + bad.strip()}
