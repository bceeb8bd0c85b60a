"""One loop for all connections, within bounds on their number, their size and their time."""

from __future__ import annotations

import os
import resource
import selectors
import socket
import stat
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from selectors import EVENT_READ, EVENT_WRITE
from typing import NoReturn, TypeAlias

from nbcli.delivery.spamd.protocol import Refusal, Request, read_request
from nbcli.documents import MAX_DOCUMENT_BYTES
from nbcli.errors import NbError
from nbcli.store.files import locked

_MAX_CONNECTIONS = 4096
_SPARE_DESCRIPTORS = 32  # for the model and its mail
_MAX_LEARNERS = 1024
_MAX_HELD_BYTES = 4 * MAX_DOCUMENT_BYTES
_EVERYDAY_BYTES = 1 << 18  # Such messages get through however many large ones there are.
_BLOCK_BYTES = 1 << 16
_PATIENCE_SECONDS = 5  # with a silent client, when others are waiting for its place

# A talk with one client. It yields the event that it waits for, or the lesson.
_Talk: TypeAlias = Generator[int | Future[bytes], None, None]


class _Client:
    def __init__(self, connection: socket.socket, now: float) -> None:
        self.connection, self.received = connection, 0
        self.since = now  # For a whole request or reply, so that a trickle cannot put it off.
        self.talk: _Talk


class Server:
    def __init__(
        self, answer: Callable[[Request], bytes], timeout: float, fail: Callable[[Exception], None]
    ) -> None:
        self._answer, self._timeout, self._fail = answer, timeout, fail
        self._selector = selectors.DefaultSelector()
        self._waiting: set[_Client] = set()
        # Learning waits for the model's lock, so it has a thread, which rings when it is done.
        self._learning: dict[Future[bytes], _Client] = {}
        self._learner, (self._bell, self._rope) = ThreadPoolExecutor(1), socket.socketpair()
        self._held = 0  # bytes
        self._busy = 0.0  # seconds spent on answers, which no client is to blame for

    def serve(self, listener: socket.socket) -> NoReturn:
        room, checked = _room_for_connections(), self._now()
        listener.setblocking(False)
        for own in listener, self._bell:
            self._selector.register(own, EVENT_READ)
        while True:
            for key, _ in self._selector.select(0.1 if self._waiting else None):
                if key.fileobj is listener:
                    self._accept(listener, room)
                elif key.fileobj is self._bell:
                    self._bell.recv(_BLOCK_BYTES)
                    for lesson in [lesson for lesson in self._learning if lesson.done()]:
                        self._go_on(self._learning.pop(lesson))
                elif key.data in self._waiting:
                    self._go_on(key.data)
            if self._now() > checked + 0.1:
                checked = self._now()
                for client in [c for c in self._waiting if c.since < checked - self._timeout]:
                    self._go_on(client, Refusal(os.EX_TEMPFAIL, "it took too long"))

    def _now(self) -> float:
        return time.monotonic() - self._busy

    def _accept(self, listener: socket.socket, room: int) -> None:
        """Without room, newcomers queue, unless a client has stalled."""
        if len(self._waiting) + len(self._learning) >= room:
            slowest = min(self._waiting, key=lambda client: client.since, default=None)
            if slowest and slowest.since < self._now() - _PATIENCE_SECONDS:
                self._go_on(slowest, OSError("it stalled while others were waiting"))
            else:
                time.sleep(0.001)
            return
        try:
            client = _Client(listener.accept()[0], self._now())
        except OSError:  # The client has gone, or the system's descriptors have run out for now.
            time.sleep(0.001)
            return
        client.connection.setblocking(False)
        client.talk = self._talk(client)
        self._go_on(client)

    def _go_on(self, client: _Client, error: Exception | None = None) -> None:
        if client in self._waiting:
            self._waiting.remove(client)
            self._selector.unregister(client.connection)
        try:
            awaited = client.talk.throw(error) if error else next(client.talk)
        except (StopIteration, OSError, Refusal) as end:
            if not isinstance(end, StopIteration):
                self._fail(NbError(f"dropped a client: {getattr(end, 'strerror', None) or end}"))
            self._held -= client.received
            client.connection.close()
            return
        if isinstance(awaited, int):
            self._waiting.add(client)
            self._selector.register(client.connection, awaited, client)
        else:
            self._learning[awaited] = client
            awaited.add_done_callback(lambda _: self._rope.send(b"!"))

    def _talk(self, client: _Client) -> _Talk:
        try:
            reply, is_refused = (yield from self._reply_to(client)), False
        except Refusal as refusal:
            if client.received:  # Otherwise it only looked whether the server is there.
                self._fail(NbError(f"dropped a request: {refusal}"))
            reply, is_refused = refusal.reply, True
        client.since, unsent = self._now(), memoryview(reply)
        with suppress(OSError, Refusal) if is_refused else nullcontext():
            while unsent:
                try:
                    unsent = unsent[client.connection.send(unsent) :]
                except BlockingIOError:
                    yield EVENT_WRITE
            if is_refused:  # Closing with bytes unread would reset the connection, and lose it.
                client.connection.shutdown(socket.SHUT_WR)
                while (yield from _received(client)):
                    yield EVENT_READ

    def _reply_to(self, client: _Client) -> Generator[int | Future[bytes], None, bytes]:
        next(reading := read_request())
        try:
            while True:
                block = yield from _received(client)
                client.received += len(block)
                self._held += len(block)
                if self._held > _MAX_HELD_BYTES and client.received > _EVERYDAY_BYTES:
                    self._held, client.received = self._held - client.received + 1, 1
                    raise Refusal(os.EX_TEMPFAIL, "too many large messages at once")
                reading.send(block)
        except StopIteration as end:
            request: Request = end.value
        finally:
            reading.close()  # which frees a refused message
        if request.command == "TELL":
            if len(self._learning) >= _MAX_LEARNERS:
                raise Refusal(os.EX_TEMPFAIL, "too many requests are waiting to learn")
            yield (lesson := self._learner.submit(self._answered, request))
            return lesson.result()
        start = time.monotonic()
        try:
            return self._answered(request)
        finally:
            self._busy += time.monotonic() - start

    def _answered(self, request: Request) -> bytes:
        try:
            return self._answer(request)
        except Refusal:
            raise
        except Exception as error:
            self._fail(error)
            raise Refusal(os.EX_TEMPFAIL, "the server failed; its log says why") from error


def _received(client: _Client) -> Generator[int, None, bytes]:
    while True:
        try:
            return client.connection.recv(_BLOCK_BYTES)
        except BlockingIOError:
            yield EVENT_READ


def _room_for_connections() -> int:
    """Each takes a descriptor, of which a service usually starts with only 1,024."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MAX_CONNECTIONS + _SPARE_DESCRIPTORS
    limit = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
    if 0 <= allowed < limit:
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, most))
    return limit - _SPARE_DESCRIPTORS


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
