"""Dovecot's own LZ4 format: a header, then blocks that each follow their length."""

import io
from typing import Any, BinaryIO

from lz4.block import decompress

_HEADER_BYTES = 19
_LARGEST_BLOCK = 1 << 20  # that Dovecot itself reads


class _Blocks(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._block = file, io.BytesIO()
        self._size = min(int.from_bytes(file.read(_HEADER_BYTES)[-4:]), _LARGEST_BLOCK)

    def readinto(self, buffer: Any) -> int:
        while not (count := self._block.readinto(buffer)) and (length := self._file.read(4)):
            block = self._file.read(min(int.from_bytes(length), 2 * _LARGEST_BLOCK))
            self._block = io.BytesIO(decompress(block, self._size))
        return count


open = _Blocks
