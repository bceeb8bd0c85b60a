"""Requests and replies as bytes, after spamd/PROTOCOL in SpamAssassin's source."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from nbcli.documents import MAX_DOCUMENT_BYTES

_MAX_HEAD_BYTES = 8192
_FIRST_LINE = re.compile(r"([A-Z_]+) SPAMC/(\d\.\d)\s*")
_WITHOUT_MESSAGE = ("PING", "SKIP")
_WITH_MESSAGE = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL")

PONG = b"SPAMD/1.5 0 PONG\r\n"


class Request(NamedTuple):
    command: str
    version: float
    headers: Mapping[str, str]  # names and values in lower case
    message: bytes = b""  # as it was sent


class Refusal(Exception):
    """A request that gets only a status from sysexits.h and a reason."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.reply = b"SPAMD/1.0 %d %s\r\n" % (status, reason.encode("unicode_escape"))


async def read_request(receive: Callable[[], Awaitable[bytes]]) -> Request:
    """`receive` gives the client's bytes as they come, and none at the end."""
    data = bytearray()

    async def up_to(end: bytes) -> re.Match[bytes]:
        while not (found := re.search(end, data[:_MAX_HEAD_BYTES])):
            if len(data) >= _MAX_HEAD_BYTES or not (more := await receive()):
                raise Refusal(os.EX_PROTOCOL, "the request's headers do not end")
            data.extend(more)
        return found

    line = _FIRST_LINE.fullmatch(data[: (await up_to(b"\n")).start()].decode("latin-1"))
    if not line or line[1] not in _WITHOUT_MESSAGE + _WITH_MESSAGE:
        raise Refusal(os.EX_PROTOCOL, "not a spamd command")
    command, version = line[1], float(line[2])
    # Older clients send no blank line after a command without a message.
    end = await up_to(b"\n" if command in _WITHOUT_MESSAGE and version < 1.5 else b"\n\r?\n")
    lines = data[: end.start()].decode("latin-1").lower().split("\n")[1:]
    headers = {name.strip(): text.strip() for name, _, text in (h.partition(":") for h in lines)}
    if command in _WITHOUT_MESSAGE:
        return Request(command, version, headers)

    # Without a length, the message ends when the client stops writing.
    length, data = headers.get("content-length"), data[end.end() :]
    if length is not None and not re.fullmatch("[0-9]{1,18}", length):
        raise Refusal(os.EX_PROTOCOL, "Content-length is not a number")
    wanted = MAX_DOCUMENT_BYTES + 1 if length is None else _within_limit(int(length))
    while len(data) < wanted and (more := await receive()):
        data += more
    if length is None:
        _within_limit(len(data))
    elif len(data) < wanted or data[wanted:].strip(b"\r\n"):  # Some clients add a line end.
        # Answering PROCESS with part of a message would lose the rest.
        raise Refusal(os.EX_PROTOCOL, "Content-length does not match the message")
    return Request(command, version, headers, bytes(data[:wanted]))


def reply(*headers: str, body: bytes = b"") -> bytes:
    """The answer to a request that has succeeded."""
    return "\r\n".join(["SPAMD/1.1 0 EX_OK", *headers, "", ""]).encode() + body


def expanded(request: Request) -> bytes:
    """The message itself, if the client has compressed it."""
    message, compression = request.message, request.headers.get("compress")
    if compression is None:
        return message
    if compression != "zlib":
        raise Refusal(os.EX_PROTOCOL, "only zlib compression is known")
    stream = zlib.decompressobj()
    try:
        whole = stream.decompress(message, MAX_DOCUMENT_BYTES + 1)
    except zlib.error as error:
        raise Refusal(os.EX_DATAERR, "the compressed message is damaged") from error
    _within_limit(len(whole))
    if not stream.eof:
        raise Refusal(os.EX_DATAERR, "the compressed message is cut short")
    return whole


def _within_limit(size: int) -> int:
    if size > MAX_DOCUMENT_BYTES:
        raise Refusal(os.EX_DATAERR, f"the message is larger than {MAX_DOCUMENT_BYTES >> 20} MiB")
    return size
