"""Writes each caption beside its image, and never over a file that is there, unless asked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tellapart.core.errors import ConfigError, OutputError, name_some
from tellapart.core.storage import write_text
from tellapart.data.files import read_text
from tellapart.data.names import folded, is_image_name


@dataclass(frozen=True)
class Sidecars:
    files: dict[str, Path]  # by image

    @classmethod
    def beside(cls, images: Mapping[str, Path], extension: str) -> "Sidecars":
        suffix = "." + extension.removeprefix(".")
        if not re.fullmatch(r"(\.[\w-]+)+", suffix) or is_image_name(suffix):
            raise ConfigError(f"{extension!r} cannot be a sidecar's extension. Use one like .txt.")
        files = {image: path.with_name(path.stem + suffix) for image, path in images.items()}
        # Letter case is folded, because the folder may move to Windows or macOS.
        owners = {folded(str(file)): image for image, file in files.items()}
        pairs = ((image, owners[folded(str(file))]) for image, file in files.items())
        if shared := [f"{one} and {other}" for one, other in pairs if one != other]:
            raise OutputError(
                f"These images would share one {suffix} file: {name_some(shared)}. "
                "Rename one of each pair, or write a table with --out."
            )
        # A sidecar that is there under another of its names stays the image's only one.
        folders = {file.parent for file in files.values()}
        present = {folded(str(file)): file for folder in folders for file in folder.iterdir()}
        endings = (suffix, ".caption") if suffix == ".txt" else (suffix,)
        for image, path in ((i, images[i]) for i, file in files.items() if not file.exists()):
            names = [folded(f"{base}{e}") for e in endings for base in (path, path.with_suffix(""))]
            files[image] = next((present[name] for name in names if name in present), files[image])
        return cls(files)

    def read(self) -> dict[str, str]:
        """The text of those that exist, on one line."""
        found = {image: file for image, file in self.files.items() if file.exists()}
        return {image: " ".join(read_text(file).split()) for image, file in found.items()}

    def write(self, captions: Mapping[str, str], overwrite: bool) -> int:
        """Returns how many were written."""
        due = [image for image in captions if overwrite or not self.files[image].exists()]
        for image in due:
            write_text(self.files[image], captions[image] + "\n")
        return len(due)

    def add(self, captions: Mapping[str, Sequence[str]], *, in_front: bool) -> int:
        """Add each image's first caption to its text, unless that holds any of them already."""
        added = 0
        for image, own in captions.items():
            old = read_text(file).strip() if (file := self.files[image]).exists() else ""
            if not any(text and text in " ".join(old.split()) for text in own):
                first, second = (own[0], old) if in_front else (old, own[0])
                gap = " " if first.endswith((".", ",", "!", "?", "。")) else ", "
                write_text(file, gap.join(filter(None, (first, second))) + "\n")
                added += 1
        return added
