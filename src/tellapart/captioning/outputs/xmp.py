"""Captions in XMP sidecars. A sidecar that is there keeps every byte that is not the caption."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from tellapart.core.errors import OutputError
from tellapart.core.storage import check_writable, write_bytes
from tellapart.data.files import check_size
from tellapart.data.names import folded

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
# Each property's usual prefix, its namespace and its name.
PROPERTIES = (
    ("dc", "http://purl.org/dc/elements/1.1/", "description"),
    ("Iptc4xmpCore", "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/", "AltTextAccessibility"),
)
EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="{RDF}">
</rdf:RDF>
</x:xmpmeta>
""".encode()

_LANGUAGE = "http://www.w3.org/XML/1998/namespace lang"
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass
class _Element:
    name: str  # the namespace, a space and the local name
    attributes: dict[str, str]
    start: int
    closing: int = 0  # where its end tag starts
    text: str = ""
    children: list["_Element"] = field(default_factory=list)

    def all(self, name: str) -> list["_Element"]:
        inside = (found for child in self.children for found in child.all(name))
        return [self] if self.name == name else list(inside)

    def span(self, content: bytes) -> slice:
        is_empty_tag = content[self.start : self.closing].count(b"<") == 1
        if is_empty_tag and content[: self.closing].endswith(b"/>"):
            return slice(self.start, self.closing)
        return slice(self.start, content.index(b">", self.closing) + 1)


@dataclass(frozen=True)
class XmpSidecars:
    files: dict[str, list[Path]]  # by image

    @classmethod
    def beside(cls, images: Mapping[str, Path]) -> "XmpSidecars":
        """``a.xmp`` is the name that most programs read; ``a.jpg.xmp`` is digiKam's own."""
        namesakes = Counter(folded(str(path.with_suffix(""))) for path in images.values())
        files = {}
        for image, path in images.items():
            is_alone = namesakes[folded(str(path.with_suffix("")))] == 1
            bases = [path.stem, path.name] if is_alone else [path.name]
            names = [path.with_name(base + end) for base in bases for end in (".xmp", ".XMP")]
            present = {name.stat().st_ino: name for name in names if name.exists()}
            files[image] = list(present.values()) or names[:1]
        for file in (file for own in files.values() for file in own):
            if check_writable(file):
                _edited(file, "", overwrite=False)  # a damaged one should not cost the captions
        return cls(files)

    def write(self, captions: Mapping[str, str], overwrite: bool) -> tuple[int, int]:
        """How many files were written, and how many had both fields and were left alone."""
        changed = []
        for image, caption in captions.items():
            for file in self.files[image]:
                before, after = _edited(file, caption, overwrite)
                changed.append(after != before)
                if after != before:
                    write_bytes(file, after)
        return sum(changed), len(changed) - sum(changed)


def with_caption(content: bytes, caption: str, overwrite: bool) -> bytes:
    """A property with text in it stays, unless ``overwrite``. Its other languages always stay."""
    text = escape(_NOT_IN_XML.sub(" ", caption))
    item = f'<rdf:li xmlns:rdf="{RDF}" xml:lang="x-default">{text}</rdf:li>'
    languages = f'<rdf:Alt xmlns:rdf="{RDF}">{item}</rdf:Alt>'
    for prefix, namespace, name in PROPERTIES:
        rdf = next(iter(_parsed(content).all(f"{RDF} RDF")), None)
        if rdf is None or not content.startswith(b"</", rdf.closing):
            raise ValueError("it holds no RDF")
        tag, full_name = f"{prefix}:{name}", f"{namespace} {name}"
        whole = f'<{tag} xmlns:{prefix}="{namespace}">{languages}</{tag}>'
        # Not `all`: a face or a version inside another property has a description of its own.
        old = next((p for d in rdf.children for p in d.children if p.name == full_name), None)
        if any(full_name in description.attributes for description in rdf.children):
            if overwrite:
                raise ValueError(f"its {tag} is an attribute, which XMP does not allow")
            continue
        if old is None:
            about = next((d.attributes.get(f"{RDF} about", "") for d in rdf.children), "")
            opening = f'<rdf:Description xmlns:rdf="{RDF}" rdf:about={quoteattr(about)}>'
            place, new = slice(rdf.closing, rdf.closing), f"{opening}{whole}</rdf:Description>\n"
        else:
            items = old.all(f"{RDF} li")
            default = next((i for i in items if i.attributes.get(_LANGUAGE) == "x-default"), None)
            if not overwrite and any(element.text.strip() for element in (old, *items)):
                continue
            if default is None and items:
                place, new = slice(items[0].start, items[0].start), item
            else:
                place, new = (default or old).span(content), item if default else whole
        content = content[: place.start] + new.encode() + content[place.stop :]
    return content


def _edited(file: Path, caption: str, overwrite: bool) -> tuple[bytes, bytes]:
    try:
        check_size(file.stat().st_size if file.exists() else 0, file)
        before = file.read_bytes() if file.exists() else b""
        return before, with_caption(before if before.strip() else EMPTY, caption, overwrite)
    except (OSError, ValueError, RecursionError, expat.ExpatError) as error:
        raise OutputError(
            f"Cannot add to {file}, which must be XMP in UTF-8: {error}. Mend it or move it away."
        ) from error


def _parsed(content: bytes) -> _Element:
    """With each element's place, since writing a tree out again would respell the other fields."""
    parser = expat.ParserCreate("utf-8", " ")
    path = [_Element("", {}, 0)]

    def start(name: str, attributes: dict[str, str]) -> None:
        path[-1].children.append(_Element(name, attributes, parser.CurrentByteIndex))
        path.append(path[-1].children[-1])

    def end(_name: str) -> None:
        path.pop().closing = parser.CurrentByteIndex

    def text(characters: str) -> None:
        path[-1].text += characters

    def refuse(*_declaration: object) -> None:
        raise ValueError("it declares a document type")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = text, refuse
    parser.Parse(content.decode(), True)
    return path[0]
