"""What a message's header says of whom it is between, and of nb's verdict on it."""

from __future__ import annotations

import re
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from nbcli.readers.mail.stamp import BLANK_LINE

_FIELDS = re.compile(
    rb"(?i)\n(from|to|cc|bcc|message-id|delivered-to|x-original-to|authentication-results"
    rb"|in-reply-to|references|x-nb-verdict|x-spam-status):(.*(?:\n[ \t].*)*)"
)
_ADDRESS = re.compile(rb"""[^\s<>()",;:@]{1,64}+@[^\s<>()",;:]{1,255}""")
_COMMENT = re.compile(rb'\([^()"<]*\)')
_LONGEST_HEADER = 100_000


class MessageInfo(NamedTuple):
    """Addresses and Message-IDs are hashed."""

    key: int  # the identity by which a model knows it
    received: int
    sender: int  # 0 if it cannot be believed
    contacts: list[int]  # its recipients and its Message-ID
    thread: list[int]  # the messages that it follows
    stamp: str  # the verdict that `nb filter` or `nb serve` gave it

    @staticmethod
    def of(key: int, received: float, data: bytes) -> MessageInfo:
        """`data` is the message, or its header."""
        fields: dict[bytes, bytes] = {}
        for name, value in _FIELDS.findall(BLANK_LINE.split(b"\n" + data[:_LONGEST_HEADER], 1)[0]):
            fields[name.lower()] = fields.get(name.lower(), b"") + value + b" "

        def named(*names: bytes, seed: int = 0) -> list[int]:
            text = _COMMENT.sub(b" ", b" ".join(fields.get(name, b"") for name in names))
            return addresses_in(text, seed)

        *_, sender = 0, *named(b"from")  # The name before the address may look like one.
        is_forged = b"dmarc=fail" in fields.get(b"authentication-results", b"").lower()
        if is_forged or sender in named(b"delivered-to", b"x-original-to"):
            sender = 0
        stamp = fields.get(b"x-nb-verdict", b"").partition(b";")[0].strip().decode(errors="replace")
        if b"tests=NB_SPAM" in fields.get(b"x-spam-status", b""):
            stamp = stamp or "spam"
        contacts = named(b"to", b"cc", b"bcc") + named(b"message-id", seed=1)
        thread = named(b"in-reply-to", b"references", seed=1)
        return MessageInfo(key, int(received), sender, contacts, thread, stamp)


def addresses_in(text: bytes, seed: int = 0) -> list[int]:
    """The hashes of the addresses, or with another seed of the Message-IDs, which look alike."""
    return [xxh3_64_intdigest(found, seed) for found in _ADDRESS.findall(text.lower())]
