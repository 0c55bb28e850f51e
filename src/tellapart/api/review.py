"""`tellapart review`, and the notes that `caption` leaves for it. It imports no torch."""

import os
import secrets
import threading
import webbrowser
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tellapart.captioning.verdicts import DOUBTFUL, Captions, Verdict
from tellapart.core import progress
from tellapart.core.errors import ConfigError, DataError, needing_models
from tellapart.core.storage import StrPath, check_writable
from tellapart.data import Dataset, Example, Reading
from tellapart.data.files import existing_path
from tellapart.data.images import find_images
from tellapart.data.reading import collector_paused
from tellapart.web.review.checking import Check, Checking
from tellapart.web.review.editing import Review
from tellapart.web.review.notes import Note, merged, read_notes, write_notes
from tellapart.web.review.places import in_folder, in_table
from tellapart.web.review.record import RECORD

if TYPE_CHECKING:
    from tellapart.models.listeners.look_alikes import LookAlikes

MOST_CANDIDATES = 6
_SHOWN = ("confidence", "is_doubtful", "unsupported", "confused_with", "is_copy", "reason")


def review(
    captions: StrPath,
    images: StrPath | None = None,
    *,
    extension: str | None = None,
    xmp: bool = False,
    column: str | None = None,
    check: bool = True,
    checker: str | None = None,
    listener: str | None = None,
    port: int = 0,
    browser: bool = True,
    id_field: str | None = None,
    encoding: str | None = None,
    device: str = "auto",
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Serve a page for approving and correcting captions, until interrupted.

    ``captions`` is a folder of pictures with sidecars, or a table of the pictures in ``images``.
    Edits are saved there. Without ``check``, no model is loaded. The link is printed, or given
    to ``on_ready``.
    """
    from tellapart.web.review.server import make_app
    from tellapart.web.server import serve

    source, reading = existing_path(captions), Reading(id_field=id_field, encoding=encoding)
    if (images or column) if source.is_dir() else (extension or xmp):
        raise ConfigError("A table takes IMAGES and --column, and a folder --extension or --xmp.")
    folder = source if source.is_dir() else existing_path(images or source.parent)
    if not folder.is_dir():
        raise ConfigError(f"{folder} is a file. After the table, give its pictures' folder.")
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 (as the pictures' paths are)
    check_writable(folder / RECORD)
    with collector_paused():
        pictures = _dataset(find_images([folder]), folder)
    if source.is_dir():
        tried = (Review(folder, one) for one in in_folder(pictures, extension, xmp, reading))
        opened = next((one for one in tried if any(one.captions.values())), None)
    else:
        opened = Review(folder, in_table(source, pictures, column, reading))
    if opened is None:
        raise DataError(
            f"No picture in {source} has a caption. Write some with `tellapart caption --sidecar`, "
            "or give their table before the folder."
        )
    load = partial(_load_models, opened, checker, listener, device) if check else None
    checking, key = Checking(opened, load), secrets.token_hex(16)

    def announce(origin: str) -> None:
        (on_ready or partial(print, flush=True))(link := f"{origin}/{key}/")
        progress.note(f"Each edit is saved at once, in {opened.place.name}. Ctrl-C stops.")
        if browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    try:
        serve(make_app(opened, checking, key, DOUBTFUL), "127.0.0.1", port, announce)
    finally:
        checking.stop()


def leave_notes(paths: Mapping[str, Path], captions: Captions, look_alikes: "LookAlikes") -> None:
    paths = {i: Path(os.path.abspath(path)) for i, path in paths.items()}  # noqa: PTH100
    if any(image not in paths for image in look_alikes.first_of):
        return  # stored features, with no pictures
    notes = read_notes(paths)
    for image, text in captions.items():
        note = _note(paths, look_alikes, image, text, captions.verdicts[image])
        if len(ranked := captions.candidates[image][:MOST_CANDIDATES]) > 1:
            trigger = text.removesuffix(ranked[0]) if text.endswith(ranked[0]) else ""
            note["candidates"] = [trigger + one for one in ranked]
        notes[image] = merged(notes.get(image, {}), note)
    write_notes(paths, notes)


def _load_models(opened: Review, checker: str | None, listener: str | None, device: str) -> Check:
    with needing_models():
        from tellapart.captioning.opening import open_reviewer
        from tellapart.captioning.options import CaptionOptions
        from tellapart.models.devices import choose_device

    paths, options = opened.place.paths, CaptionOptions(listener=listener, checker=checker)
    judge = open_reviewer(_dataset(paths, opened.folder), options, choose_device(device))

    def check(image: str, text: str, captions: Mapping[str, str]) -> Note:
        nearest = judge.look_alikes.nearest[judge.look_alikes.first_of[image]]
        others = {other: captions[other] for other in nearest}
        verdict = judge.verdict(image, text, others) if text else Verdict(None)
        return _note(paths, judge.look_alikes, image, text, verdict)

    return check


def _note(
    paths: Mapping[str, Path], look_alikes: "LookAlikes", image: str, text: str, verdict: Verdict
) -> Note:
    said = {name: getattr(verdict, name) for name in _SHOWN}
    said |= {"text": text, "rival": verdict.confused_with and str(paths[verdict.confused_with])}
    return {
        "alike": [str(paths[other]) for other in look_alikes.nearest[look_alikes.first_of[image]]],
        "verdicts": [] if verdict.confidence is None else [said],
    }


def _dataset(paths: Mapping[str, Path], folder: Path) -> Dataset:
    return Dataset(tuple(Example(name, (), name, p) for name, p in paths.items()), str(folder))
