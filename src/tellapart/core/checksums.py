"""Checksums that show damage to a stored file. CRC-32 runs at gigabytes a second."""

import zlib
from functools import partial, reduce
from pathlib import Path
from typing import BinaryIO

# Put this in a safetensors file's metadata, and `sealed` writes the checksum over the zeros.
SEAL = {"crc32": "00000000"}
_KEY, _DIGITS = b'"crc32":"', 8


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return _of_the_rest(file, 0)


def sealed(content: bytes) -> bytes:
    """A safetensors file with the checksum of all its other bytes in its header."""
    at, view = content.index(_KEY) + len(_KEY), memoryview(content)
    before, after = view[:at], view[at + _DIGITS :]
    return b"".join([before, b"%08x" % zlib.crc32(after, zlib.crc32(before)), after])


def is_intact(path: Path) -> bool:
    """For a sealed file that safetensors has opened, so that its header's length is sound."""
    with path.open("rb") as file:
        length = file.read(8)
        before, key, after = file.read(int.from_bytes(length, "little")).partition(_KEY)
        so_far = zlib.crc32(length + before + key + after[_DIGITS:])
        return _of_the_rest(file, so_far).encode() == after[:_DIGITS]


def _of_the_rest(file: BinaryIO, so_far: int) -> str:
    blocks = iter(partial(file.read, 2**20), b"")
    return f"{reduce(lambda total, block: zlib.crc32(block, total), blocks, so_far):08x}"
