"""The cache of what a pretrained model wrote, so that no image is captioned twice."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from tellapart.errors import DataError, warn
from tellapart.storage import cache_folder, read_versioned_json, write_json

FORMAT, VERSION = "tellapart-drafts", 1


@dataclass(frozen=True)
class Drafts:
    path: Path

    @classmethod
    def decided_by(cls, *causes: object) -> "Drafts":
        name = hashlib.sha256(ascii(causes).encode()).hexdigest()[:32]
        return cls(cache_folder() / "drafts" / name[:2] / f"v{VERSION}-{name}.json")

    def read(self) -> list[str]:
        return list(read_versioned_json(self.path, FORMAT, VERSION)["texts"])

    def write(self, texts: list[str]) -> None:
        write_json(self.path, {"format": FORMAT, "version": VERSION, "texts": texts})

    def exist(self) -> bool:
        if not self.path.exists():
            return False
        try:
            self.read()
        except (DataError, KeyError, TypeError):
            warn(f"The cache file {self.path} is damaged; its image will be captioned again.")
            return False
        return True
