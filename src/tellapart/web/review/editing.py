"""A folder's captions while they are reviewed: what the page is told, and what it may save."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tellapart.data.stores.base import one_line
from tellapart.web.review.notes import Note, merged, read_notes, write_notes
from tellapart.web.review.places import Place
from tellapart.web.review.record import Change, State, read_record, write_record


class Review:
    def __init__(self, folder: Path, place: Place) -> None:
        self.folder, self.place, self.images = folder, place, list(place.paths)
        self.captions = place.read(self.images)
        self.notes, self.states = read_notes(place.paths), read_record(place.paths)
        self.changed: list[str] = []  # a page asks for what is past the length that it last saw
        self._numbers = {str(path): number for number, path in enumerate(place.paths.values())}
        self._turn = threading.Lock()

    def item(self, image: str) -> dict[str, object]:
        text, note = self.captions[image], self.notes.get(image, {})
        verdicts = note.get("verdicts", ())
        return {
            "id": self._numbers[str(self.place.paths[image])],
            "name": image,
            "text": text,
            "state": self.state(image),
            "alike": [self._numbers[p] for p in note.get("alike", ()) if p in self._numbers],
            "candidates": note.get("candidates", ()),
            "verdicts": [one | {"rival": self._numbers.get(one.get("rival"))} for one in verdicts],
        }

    def state(self, image: str) -> State | None:
        return self.states.get(image, {}).get(self.captions[image])

    def read_again(self) -> None:
        with self._turn:
            self._read(self.images)

    def save(self, changes: Sequence[Change]) -> bool:
        """Saves nothing, and says so, if a caption on disk is not the one that was seen."""
        changes = [replace(change, text=one_line(change.text)) for change in changes]
        with self._turn:
            before = self._read([change.image for change in changes])
            # After a lost reply, the same change comes again and finds its own text.
            if any(before[change.image] not in (change.old, change.text) for change in changes):
                return False
            edits = {one.image: one.text for one in changes if one.text != before[one.image]}
            try:
                if edits:
                    self.place.write(edits, before)
            finally:  # if only some could be written, those are recorded
                now = before | (self._read(list(edits)) if edits else {})
                failed = {image for image in edits if now[image] == before[image]}
                self._record(
                    [replace(c, text=now[c.image]) for c in changes if c.image not in failed]
                )
        return True

    def add_note(self, image: str, note: Note) -> None:
        self.notes[image] = merged(self.notes.get(image, {}), note)
        self.changed.append(image)
        write_notes(self.place.paths, {image: self.notes[image]})

    def _read(self, images: Sequence[str]) -> dict[str, str]:
        found = self.place.read(images)
        differing = [image for image in images if found[image] != self.captions[image]]
        self.captions |= found
        self.changed += differing
        return found

    def _record(self, changes: Sequence[Change]) -> None:
        self.states |= write_record(self.folder, changes)
        self.changed += [change.image for change in changes]
