"""Checksums that show damage to a stored file. CRC-32 runs at gigabytes a second."""

import json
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


def checksum_of_json(content: object) -> str:
    """The same however the file is indented, and whatever ends its lines."""
    return f"{zlib.crc32(json.dumps(content, sort_keys=True).encode()):08x}"


def sealed(content: bytes) -> bytes:
    """A safetensors file with the checksum of all its other bytes in its header."""
    at, view = content.index(_KEY) + len(_KEY), memoryview(content)
    before, after = view[:at], view[at + _DIGITS :]
    return b"".join([before, b"%08x" % zlib.crc32(after, zlib.crc32(before)), after])


def is_intact(path: Path) -> bool:
    """For a file that safetensors has opened, so that its header's length is sound.

    Files of format version 1 have no seal, and pass.
    """
    with path.open("rb") as file:
        length = file.read(8)
        before, key, after = file.read(int.from_bytes(length, "little")).partition(_KEY)
        so_far = zlib.crc32(length + before + key + after[_DIGITS:])
        return not key or _of_the_rest(file, so_far).encode() == after[:_DIGITS]


def _of_the_rest(file: BinaryIO, so_far: int) -> str:
    blocks = iter(partial(file.read, 2**20), b"")
    return f"{reduce(lambda total, block: zlib.crc32(block, total), blocks, so_far):08x}"
