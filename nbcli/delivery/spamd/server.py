"""One loop for all connections, within bounds on their number, their size and their time."""

from __future__ import annotations

import asyncio
import os
import resource
import signal
import socket
import stat
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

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
_PATIENCE_SECONDS = 5  # with a silent client, when there is no room for others


class Server:
    """`answer` gives the reply to a request, and `fail` is told of each one that gets none."""

    def __init__(
        self, answer: Callable[[Request], bytes], timeout: float, fail: Callable[[Exception], None]
    ) -> None:
        self._answer, self._timeout, self._fail = answer, timeout, fail
        self._loop, self._room = asyncio.new_event_loop(), _room_for_connections()
        self._tasks: dict[socket.socket, asyncio.Task[None]] = {}
        # When each request or reply began, by a clock that stands still while a message is scored.
        self._since: dict[socket.socket, float] = {}
        self._scoring_seconds = 0.0
        self._held: Counter[socket.socket] = Counter()  # bytes
        # Learning waits for the model's lock, so it has a thread.
        self._learner, self._learners = ThreadPoolExecutor(1), asyncio.Semaphore(_MAX_LEARNERS)

    def serve(self, listener: socket.socket) -> None:
        """Answer clients until SIGTERM or SIGINT."""
        listener.setblocking(False)
        self._listen = partial(self._loop.add_reader, listener, self._accept, listener)
        watching = self._loop.create_task(self._drop_stalled())
        for number in signal.SIGTERM, signal.SIGINT:
            self._loop.add_signal_handler(number, watching.cancel)
        with suppress(asyncio.CancelledError):
            self._loop.run_until_complete(watching)

    async def _drop_stalled(self) -> None:
        """A deadline is for a whole request or reply, so that a trickle cannot put it off."""
        while True:
            self._listen()
            await asyncio.sleep(min(self._timeout, 1))
            patience = _PATIENCE_SECONDS if len(self._tasks) >= self._room else self._timeout
            for client, since in self._since.items():
                if since < self._now() - min(patience, self._timeout):
                    self._tasks[client].cancel()

    def _now(self) -> float:
        return time.monotonic() - self._scoring_seconds

    def _accept(self, listener: socket.socket) -> None:
        if len(self._tasks) < self._room:
            with suppress(OSError):  # The client has gone, or the system has no descriptor left.
                client, _ = listener.accept()
                client.setblocking(False)
                self._tasks[client] = self._loop.create_task(self._talk(client))
                return
        self._loop.remove_reader(listener)  # Newcomers queue until there may be room.

    async def _talk(self, client: socket.socket) -> None:
        is_refused = False
        try:
            try:
                reply = await self._reply_to(client)
            except Refusal as refusal:
                if self._held.pop(client, 0):  # Otherwise it only looked if the server is there.
                    self._fail(NbError(f"dropped a request: {refusal}"))
                reply, is_refused = refusal.reply, True
            self._since.setdefault(client, self._now())
            await self._loop.sock_sendall(client, reply)
            if is_refused:  # Closing with bytes unread would reset the connection, and lose it.
                client.shutdown(socket.SHUT_WR)
                while await self._loop.sock_recv(client, _BLOCK_BYTES):
                    await asyncio.sleep(0)
        except (OSError, asyncio.CancelledError) as error:
            if not is_refused:
                self._fail(NbError(f"dropped a client: {getattr(error, 'strerror', 'it stalled')}"))
        finally:
            client.close()
            for known in self._tasks, self._since, self._held:
                known.pop(client, None)
            self._listen()

    async def _receive(self, client: socket.socket) -> bytes:
        try:
            block = await self._loop.sock_recv(client, _BLOCK_BYTES)
        except asyncio.CancelledError:
            raise Refusal(os.EX_TEMPFAIL, "it took too long") from None
        self._held[client] += len(block)
        if self._held[client] > _EVERYDAY_BYTES and self._held.total() > _MAX_HELD_BYTES:
            raise Refusal(os.EX_TEMPFAIL, "too many large messages at once")
        return block

    async def _reply_to(self, client: socket.socket) -> bytes:
        self._since[client] = self._now()
        request = await read_request(partial(self._receive, client))
        del self._since[client]
        if request.command == "TELL":
            if self._learners.locked():
                raise Refusal(os.EX_TEMPFAIL, "too many requests are waiting to learn")
            async with self._learners:
                return await self._loop.run_in_executor(self._learner, self._answered, request)
        start = time.monotonic()
        try:
            return self._answered(request)
        finally:
            self._scoring_seconds += time.monotonic() - start

    def _answered(self, request: Request) -> bytes:
        try:
            return self._answer(request)
        except Refusal:
            raise
        except Exception as error:
            self._fail(error)
            raise Refusal(os.EX_TEMPFAIL, "the server failed; its log says why") from error


def _room_for_connections() -> int:
    """Each takes a descriptor, of which a service usually starts with only 1,024."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MAX_CONNECTIONS + _SPARE_DESCRIPTORS
    limit = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
    if 0 <= allowed < limit:
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, most))
    return limit - _SPARE_DESCRIPTORS


def on_port(host: str, port: int) -> socket.socket:
    """A TCP socket that listens there."""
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
                previous = os.umask(0o177)
                try:
                    listener.bind(path)
                finally:
                    os.umask(previous)
                stack.callback(_remove_if_same, path, os.lstat(path))
                listener.listen(socket.SOMAXCONN)
        except OSError as error:
            raise NbError(
                f"{path}: cannot listen there: {error.strerror or error}; choose another --socket"
            ) from error
        yield listener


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
