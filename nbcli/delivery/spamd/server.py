"""A thread for each connection, within bounds on their number, their size and their time."""

from __future__ import annotations

import os
import socket
import stat
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import NoReturn

from nbcli.delivery.spamd.protocol import Refusal, Request, read_request
from nbcli.documents import MAX_DOCUMENT_BYTES
from nbcli.errors import NbError
from nbcli.store.files import locked

MAX_CONNECTIONS = 128
# They wait for the model's lock, and must leave room for other requests.
_MAX_LEARNERS = MAX_CONNECTIONS // 2
_MAX_HELD_BYTES = 4 * MAX_DOCUMENT_BYTES
_BLOCK_BYTES = 1 << 16


class _Client:
    def __init__(self, connection: socket.socket, timeout: float) -> None:
        self.connection = connection
        self.received = 0
        self.is_being_answered = False  # Otherwise it is the server that waits.
        self.opened = self.last_heard = time.monotonic()
        self._timeout, self._deadline = timeout, self.opened + timeout

    def receive(self) -> bytes:
        """The deadline is for the whole request, so that a trickle cannot put it off."""
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self.connection.settimeout(left)
        block = self.connection.recv(_BLOCK_BYTES)
        self.last_heard = time.monotonic()
        return block

    def send(self, reply: bytes) -> None:
        self.connection.settimeout(self._timeout)
        self.connection.sendall(reply)

    def refuse(self, refusal: Refusal) -> None:
        self.send(refusal.reply)
        # Closing with bytes unread would reset the connection, and lose the reply.
        self.connection.shutdown(socket.SHUT_WR)
        while self.receive():
            pass


class Server:
    def __init__(
        self, answer: Callable[[Request], bytes], timeout: float, fail: Callable[[Exception], None]
    ) -> None:
        self._answer, self._timeout, self._fail = answer, timeout, fail
        self._clients: set[_Client] = set()
        self._lock = threading.Lock()  # for `_clients`
        self._learners = threading.Semaphore(_MAX_LEARNERS)

    def serve(self, listener: socket.socket) -> NoReturn:
        threads = ThreadPoolExecutor(MAX_CONNECTIONS)  # One that has run before is quicker.
        while True:
            try:
                client = _Client(listener.accept()[0], self._timeout)
            except OSError:  # The client has gone, or descriptors have run out for now.
                time.sleep(0.05)
                continue
            while not self._admit(client):
                time.sleep(0.005)
            threads.submit(self._attend, client)

    def _admit(self, newcomer: _Client) -> bool:
        """When there is no room, the client that has been silent longest makes way."""
        with self._lock:
            if len(self._clients) >= MAX_CONNECTIONS:
                patience = time.monotonic() - 0.5  # A burst of healthy clients only has to queue.
                stalled = [
                    client
                    for client in self._clients
                    if not client.is_being_answered and client.opened < patience
                ]
                if not stalled:
                    return False
                evicted = min(stalled, key=lambda client: client.last_heard)
                self._clients.remove(evicted)
                with suppress(OSError):
                    evicted.connection.shutdown(socket.SHUT_RDWR)
            self._clients.add(newcomer)
            return True

    def _attend(self, client: _Client) -> None:
        with client.connection, suppress(OSError):
            try:
                client.send(self._reply_to(client))
            except Refusal as refusal:
                client.refuse(refusal.with_traceback(None))  # which would hold the message
            finally:
                with self._lock:
                    self._clients.discard(client)

    def _reply_to(self, client: _Client) -> bytes:
        try:
            request = read_request(lambda: self._receive(client))
        except TimeoutError as error:
            raise Refusal(os.EX_TEMPFAIL, "the request took too long") from error
        is_learner = request.command == "TELL"
        if is_learner and not self._learners.acquire(blocking=False):
            raise Refusal(os.EX_TEMPFAIL, "too many requests are waiting to learn")
        client.is_being_answered = True
        try:
            return self._answer(request)
        except Refusal:
            raise
        except Exception as error:
            self._fail(error)
            raise Refusal(os.EX_TEMPFAIL, "the server failed; its log says why") from error
        finally:
            client.is_being_answered = False
            if is_learner:
                self._learners.release()

    def _receive(self, client: _Client) -> bytes:
        block = client.receive()
        client.received += len(block)
        # Everyday messages get through however many large ones there are.
        if client.received > _MAX_HELD_BYTES // MAX_CONNECTIONS:
            with self._lock:
                if sum(other.received for other in self._clients) > _MAX_HELD_BYTES:
                    client.received = 0
                    raise Refusal(os.EX_TEMPFAIL, "too many large messages at once")
        return block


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
