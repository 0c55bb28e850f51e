"""Captions in text files beside the images."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tellapart.core.errors import ConfigError, OutputError, name_some
from tellapart.data.files import edit_text, read_text
from tellapart.data.names import folded, is_image_name
from tellapart.data.stores.base import listings, one_line


@dataclass(frozen=True)
class TextSidecars:
    files: dict[str, Path]  # by image
    encoding: str | None = None

    @classmethod
    def beside(
        cls, images: Mapping[str, Path], extension: str = ".txt", encoding: str | None = None
    ) -> "TextSidecars":
        suffix = "." + extension.removeprefix(".")
        if not re.fullmatch(r"(\.[\w-]+)+", suffix) or is_image_name(suffix):
            raise ConfigError(f"{extension!r} cannot be a sidecar's extension. Use one like .txt.")
        # A sidecar that is there under another of its names stays the image's only one.
        endings = (suffix, ".caption") if suffix == ".txt" else (suffix,)
        files = {}
        for image, present in listings(images).items():
            path = images[image]
            names = (folded(base + end) for end in endings for base in (path.name, path.stem))
            name = next(filter(None, map(present.get, names)), path.stem + suffix)
            files[image] = path.with_name(name)
        return cls(files, encoding)

    def read(self, images: Iterable[str] | None = None) -> dict[str, str]:
        present = (i for i in (self.files if images is None else images) if self.files[i].is_file())
        texts = {image: one_line(read_text(self.files[image], self.encoding)) for image in present}
        return {image: text for image, text in texts.items() if text}

    def write(self, captions: Mapping[str, str], *, replace: bool) -> int:
        due = {i: text for i, text in captions.items() if replace or not self.files[i].exists()}
        return sum(self._edit(image, partial(_replaced, text)) for image, text in due.items())

    def add(self, captions: Mapping[str, str], *, in_front: bool) -> int:
        """Add each caption to its file's text, unless that holds it already."""
        return sum(self._edit(i, partial(_joined, text, in_front)) for i, text in captions.items())

    def check_distinct(self) -> None:
        # Letter case is folded, because the folder may move to Windows or macOS.
        owners = {folded(str(file)): image for image, file in self.files.items()}
        pairs = ((image, owners[folded(str(file))]) for image, file in self.files.items())
        if shared := [f"{one} and {other}" for one, other in pairs if one != other]:
            raise OutputError(
                f"These images would share one sidecar: {name_some(shared)}. "
                "Rename one of each pair, or write a table with --out."
            )

    def _edit(self, image: str, change: Callable[[str], str]) -> bool:
        return edit_text(self.files[image], change, self.encoding)


def _replaced(caption: str, old: str) -> str:
    return old if one_line(old) == caption else caption and caption + _line_ending(old)


def _joined(caption: str, in_front: bool, old: str) -> str:
    if caption in one_line(old):
        return old
    first, second = (caption, old.strip()) if in_front else (old.strip(), caption)
    gap = " " if first.endswith((".", ",", "!", "?", "。")) else ", "
    return gap.join(filter(None, (first, second))) + _line_ending(old)


def _line_ending(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
