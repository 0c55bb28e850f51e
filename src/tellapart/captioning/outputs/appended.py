"""What --append has added, so that it adds once, though new look-alikes change the best caption."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tellapart.core.storage import cache_folder


@dataclass(frozen=True)
class Appended:
    images: Mapping[str, Path]
    settings: str  # the model, the prompt and the style; under others, a caption is added again

    def found_in(self, sidecars: Mapping[str, str]) -> dict[str, str]:
        """Each image's caption under these settings, if its sidecar's text still holds it."""
        found = {}
        for image, text in sidecars.items():
            with suppress(OSError):
                added = self._file(image).read_text("utf-8", "replace").splitlines()
                if held := [caption for caption in added if caption and caption in text]:
                    found[image] = held[-1]
        return found

    def note(self, captions: Mapping[str, str]) -> None:
        for image, caption in captions.items():
            (file := self._file(image)).parent.mkdir(parents=True, exist_ok=True)
            with file.open("a+", encoding="utf-8", errors="replace") as lines:
                lines.seek(0)
                if f"{caption}\n" not in list(lines):
                    lines.write(f"{caption}\n")

    def _file(self, image: str) -> Path:
        """By the picture's name and size, which stay when its folder moves."""
        path = self.images[image]
        key = hashlib.sha256(ascii((self.settings, path.name, path.stat().st_size)).encode())
        return cache_folder() / "appended" / "v1" / key.hexdigest()
