"""Where captions are to be found, and to go."""

from dataclasses import dataclass
from pathlib import Path

from tellapart.core.errors import ConfigError
from tellapart.core.storage import StrPath
from tellapart.data.stores.table import DELIMITED


@dataclass(frozen=True)
class OutputOptions:
    """`tellapart.caption` describes each."""

    out: StrPath | None = None
    report: StrPath | None = None
    sidecar: str | None = None
    xmp: bool = False
    xmp_name: str | None = None
    existing: StrPath | None = None
    fill: StrPath | None = None
    column: str | None = None
    append: bool = False
    prepend: bool = False
    overwrite: bool = False
    overwrite_sidecars: bool = False

    def __post_init__(self) -> None:
        if self.append + self.prepend + self.overwrite_sidecars > 1:
            raise ConfigError("Give only one of --append, --prepend and --overwrite-sidecars.")
        if self.adds and self.sidecar is None:
            raise ConfigError("append and prepend need a sidecar, such as '.txt'.")
        if self.column is not None and self.fill is None and self.existing is None:
            raise ConfigError("--column goes with --fill or --from.")
        if self.xmp_name is not None and not self.xmp:
            raise ConfigError("--xmp-name goes with --xmp.")
        suffix = None if self.out is None else Path(self.out).suffix.lower()
        if self.fill is not None and suffix not in DELIMITED:
            raise ConfigError("--fill writes a copy of the table. Name that with --out FILE.csv.")
        if self.fill is not None and Path(self.fill).suffix.lower() not in DELIMITED:
            raise ConfigError(f"--fill takes a .csv, .tsv or .txt table. Save {self.fill} as one.")
        if self.fill is None and suffix not in (None, ".json", ".jsonl", ".csv"):
            raise ConfigError(f"{self.out} must end in .json (COCO results), .jsonl or .csv.")

    @property
    def adds(self) -> bool:
        return self.append or self.prepend

    @property
    def has_sidecars(self) -> bool:
        return self.sidecar is not None or self.xmp
