"""Opening the socket that clients connect to."""

from __future__ import annotations

import os
import socket
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from nbcli.errors import NbError
from nbcli.store.files import locked


def on_port(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise NbError(
            f"cannot listen on {host} port {port}: {cause}; choose another --port or --host"
        ) from error


@contextmanager
def on_path(path: str) -> Iterator[socket.socket]:
    """A Unix socket that only its owner can use, removed at the end."""
    with ExitStack() as stack:
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        try:
            # To a second server, a socket that is bound but not yet listening would look stale.
            with locked(path):
                _remove_if_stale(path)
                _bind_privately(listener, path)
                stack.callback(_remove_if_same, path, os.lstat(path))
                listener.listen(socket.SOMAXCONN)
        except OSError as error:
            raise NbError(
                f"{path}: cannot listen there: {error.strerror or error}; choose another --socket"
            ) from error
        yield listener


def _bind_privately(listener: socket.socket, path: str) -> None:
    previous = os.umask(0o177)
    try:
        listener.bind(path)
    finally:
        os.umask(previous)


def _remove_if_stale(path: str) -> None:
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise NbError(f"{path}: something other than a socket is there; choose another --socket")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            os.unlink(path)
            return
    raise NbError(f"{path}: a server is listening there; stop it, or choose another --socket")


def _remove_if_same(path: str, ours: os.stat_result) -> None:
    with suppress(FileNotFoundError):
        if os.path.samestat(os.lstat(path), ours):
            os.unlink(path)
