"""What several machines must have in common. It is checked before any work."""

import hashlib
import os
import socket
import uuid
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from tellapart.core.errors import ConfigError, DataError, name_some
from tellapart.core.storage import cache_folder, write_bytes
from tellapart.data import Dataset
from tellapart.models import distributed


def check_shared(run_folder: Path | None = None) -> None:
    """The cache and a run's folder are written by one machine and read by the others."""
    if distributed.count() == 1:
        return
    folders = {"TELLAPART_CACHE": cache_folder()} | ({"--out": run_folder} if run_folder else {})
    first, probe = distributed.all_gather([(_machine(), f".{uuid.uuid4().hex}.partial")])[0]
    with ExitStack() as written:

        def write() -> None:
            for folder in folders.values():
                write_bytes(folder / probe, b"")
                written.callback((folder / probe).unlink, missing_ok=True)

        distributed.on_first(write)
        unseen = distributed.all_gather(
            [
                f"{_machine()} has a {folder} of its own ({option})"
                for option, folder in folders.items()
                if not _is_there(folder / probe)
            ]
        )
    if unseen:
        raise ConfigError(
            f"The machines must share their storage, but {name_some(dict.fromkeys(unseen))}. "
            f"It does not show what {first} writes. Use folders that every machine mounts."
        )


def check_same(dataset: Dataset, settings: object = None, given: Mapping[str, str] = {}) -> None:
    """Each machine reads the data, and the ``given`` captions, for itself. It may have a copy."""
    if distributed.count() == 1:
        return
    content = [(e.id, e.split, e.captions, given.get(e.id)) for e in dataset.examples]
    own = _machine(), f"{len(dataset):,} images in {dataset.source}"
    first, *others = distributed.all_gather([(*own, _digest(content), _digest(settings))])
    for machine, images, data, asked in others:
        if data != first[2]:
            raise DataError(
                f"The machines have different images or captions: {first[0]} finds {first[1]}, "
                f"and {machine} finds {images}. Give them one folder, or exact copies."
            )
        if asked != first[3]:
            raise ConfigError(
                f"{machine} has other settings than {first[0]}. Give every machine the same "
                "command, the same files, and the same version of tellapart."
            )


def _machine() -> str:
    return f"{socket.gethostname()} (process {distributed.rank()})"


def _is_there(path: Path) -> bool:
    # NFS remembers that a name was missing, until the folder that holds it is opened again.
    for folder in reversed(path.absolute().parents):
        with suppress(OSError):
            os.scandir(folder).close()
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises where it may not look)


def _digest(content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()
