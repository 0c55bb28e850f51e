"""Captions in XMP sidecars, and inside the pictures that have none."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from zlib import crc32

from tellapart.core.errors import ConfigError, OutputError
from tellapart.core.storage import check_writable, edit_bytes
from tellapart.data.files import read_bytes
from tellapart.data.names import folded, is_picture_or_clip
from tellapart.data.stores.base import cut_to, listings, one_line
from tellapart.data.stores.embedded import caption_inside, is_filler
from tellapart.data.stores.xmp_packet import ALT_TEXT, DESCRIPTION, EMPTY, Packet, Property

MOST_ALT_TEXT = 250  # characters, by IPTC's standard
XMP_NAMES = ("stem", "full")  # a.xmp and a.jpg.xmp
# Checksums of the description, the alt text and the caption inside the picture, as they were when
# we wrote. They show which one a person has corrected since.
_WRITTEN = Property("tellapart", "urn:tellapart:1.0/", "Written", has_languages=False)


@dataclass(frozen=True)
class XmpSidecars:
    images: Mapping[str, Path]
    files: dict[str, list[Path]]  # by image; a picture may have one under each name
    encoding: str | None = None  # of IPTC and EXIF that are not UTF-8
    replaces_alt_text: bool = False  # also one that a person wrote

    @classmethod
    def beside(
        cls,
        images: Mapping[str, Path],
        name: str | None = None,
        encoding: str | None = None,
        replaces_alt_text: bool = False,
    ) -> "XmpSidecars":
        if name not in (None, *XMP_NAMES):
            raise ConfigError(f"--xmp-name is stem (a.xmp) or full (a.jpg.xmp), not {name!r}.")
        folders = listings(images)
        namesakes = Counter(
            (id(present), file.rpartition(".")[0])
            for present in {id(present): present for present in folders.values()}.values()
            for file in filter(is_picture_or_clip, present)
        )
        files = {}
        for image, present in folders.items():
            path = images[image]
            # Beside a.CR2, a.xmp is the RAW's.
            is_alone = namesakes[id(present), folded(path.stem)] <= 1
            names = [f"{path.name}.xmp", *[f"{path.stem}.xmp"] * is_alone]
            own = [present[folded(one)] for one in names if folded(one) in present]
            new = names[0] if name == "full" else names[-1]
            if (name or not own) and folded(new) not in present:
                own.append(new)
            files[image] = list(map(path.with_name, own))
        return cls(images, files, encoding, replaces_alt_text)

    def read(self, images: Iterable[str] | None = None) -> dict[str, str]:
        wanted = self.files if images is None else images
        texts = {image: _caption(self._packets(image), self._inside(image)) for image in wanted}
        return {image: text for image, text in texts.items() if text}

    def write(self, captions: Mapping[str, str], *, replace: bool) -> int:
        return sum(self._write(image, text, replace) for image, text in captions.items())

    def check_writable(self) -> None:
        for file in chain(*self.files.values()):
            check_writable(file)

    def _write(self, image: str, caption: str, replace: bool) -> bool:
        packets, inside = self._packets(image), self._inside(image)
        caption = caption if replace else _caption(packets, inside) or caption
        is_written = False
        for file, old in zip(self.files[image], packets, strict=True):
            if not replace and _caption([old], "") not in ("", caption) and len(packets) > 1:
                continue  # its two sidecars differ, and each stays
            with _damage_named(file):
                new = self._with_caption(old, caption, inside)
            if new is not old or (caption and not file.exists()):
                edit_bytes(file, new.content)
                is_written = True
        return is_written

    def _with_caption(self, old: Packet, caption: str, inside: str) -> Packet:
        description, alt = _texts(old)
        is_ours = _checksum(alt) in old.text(_WRITTEN).split()[1:2]
        follows = is_ours or alt in ("", caption, description) or self.replaces_alt_text
        new_alt = cut_to(caption, MOST_ALT_TEXT) if follows else alt
        new = old if description == caption else old.with_text(DESCRIPTION, caption)
        new = new if alt == new_alt else new.with_text(ALT_TEXT, new_alt)
        if new is old and _caption([old], inside) == caption:
            return old
        checksums = " ".join(map(_checksum, (caption, new_alt, inside))) if follows else ""
        return new.with_text(_WRITTEN, checksums) if checksums != old.text(_WRITTEN) else new

    def _inside(self, image: str) -> str:
        return caption_inside(self.images[image], self.encoding)

    def _packets(self, image: str) -> list[Packet]:
        """A sidecar under a second name starts as a copy, since it may hide the first."""
        packets, content = [], EMPTY
        for file in self.files[image]:
            own = read_bytes(file) if file.is_file() else b""
            content = own if own.strip() else content
            with _damage_named(file):
                packets.append(Packet(content))
        return packets


def _caption(packets: Iterable[Packet], inside: str) -> str:
    """What a person has written since we wrote, or else what we wrote."""
    theirs, ours, is_inside_new = [], [], True
    for packet in packets:
        written = packet.text(_WRITTEN).split()
        for place, text in enumerate(_texts(packet)):
            if _checksum(text) in written[place : place + 1]:
                ours.append(text)
            elif not is_filler(text):
                theirs.append(text)
        is_inside_new &= _checksum(inside) not in written[2:]
    return next(filter(None, [*theirs, inside if is_inside_new else "", *ours, inside]), "")


def _texts(packet: Packet) -> tuple[str, str]:
    return one_line(packet.text(DESCRIPTION)), one_line(packet.text(ALT_TEXT))


def _checksum(text: str) -> str:
    return f"{crc32(text.encode(errors='replace')):08x}"


@contextmanager
def _damage_named(file: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise OutputError(
            f"Cannot use {file}, which must be XMP in UTF-8: {error}. Mend it or move it away."
        ) from error
