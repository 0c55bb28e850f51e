"""XMP's texts, read and set in place. Writing a tree out again would respell the other fields."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="{RDF}">
</rdf:RDF>
</x:xmpmeta>
""".encode()

_LANGUAGE = "http://www.w3.org/XML/1998/namespace lang"
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_START_TAG = re.compile(rb"""<(?>(?:[^"'>]|"[^"]*+"|'[^']*+')*)>""")


class Property(NamedTuple):
    prefix: str  # the usual one
    namespace: str
    name: str
    has_languages: bool = True

    def __str__(self) -> str:
        return f"{self.namespace} {self.name}"


DESCRIPTION = Property("dc", "http://purl.org/dc/elements/1.1/", "description")
ALT_TEXT = Property(
    "Iptc4xmpCore", "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/", "AltTextAccessibility"
)


@dataclass
class _Element:
    name: str  # the namespace, a space and the local name
    attributes: dict[str, str]
    start: int
    closing: int = 0  # where its end tag starts
    pieces: list[str] = field(default_factory=list)  # of its text
    children: list["_Element"] = field(default_factory=list)

    def all(self, name: str) -> list["_Element"]:
        inside = (found for child in self.children for found in child.all(name))
        return [self] if self.name == name else list(inside)


class Packet:
    """Raises ValueError for what is not well-formed XMP in UTF-8."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.prefixes: dict[str, str] = {}  # by namespace
        try:
            found = self._parsed().all(f"{RDF} RDF")
        except (expat.ExpatError, RecursionError) as error:
            raise ValueError(error) from error
        if not (found and content.startswith(b"</", found[0].closing)):
            raise ValueError("it holds no RDF")
        self.rdf = found[0]

    def text(self, wanted: Property) -> str:
        """In the default language, or else the first."""
        if (element := self._element(wanted)) is None:
            return "".join(d.attributes.get(str(wanted), "") for d in self.rdf.children)
        items = element.all(f"{RDF} li")
        return "".join((_default(items) or next(iter(items), element)).pieces)

    def with_text(self, wanted: Property, text: str) -> "Packet":
        """Every other byte stays, and so do the property's other languages."""
        prefix = self._prefix(wanted)
        tag, text = f"{prefix}:{wanted.name}", escape(_NOT_IN_XML.sub(" ", text))
        item = f'<rdf:li xmlns:rdf="{RDF}" xml:lang="x-default">{text}</rdf:li>'
        value = f'<rdf:Alt xmlns:rdf="{RDF}">{item}</rdf:Alt>' if wanted.has_languages else text
        whole = f'<{tag} xmlns:{prefix}="{wanted.namespace}">{value}</{tag}>'
        for holder in (d for d in self.rdf.children if str(wanted) in d.attributes):
            # XMP's short form, which some programs save. It is taken out, and written in full.
            opening = self._start_tag(holder)
            attribute = rf"""\s{re.escape(tag)}\s*=\s*(?:"[^"]*"|'[^']*')""".encode()
            rest, count = re.subn(attribute, b"", opening[0])
            if not count:
                raise ValueError(f"it has two prefixes for {wanted.namespace}")
            return self._spliced(*opening.span(), rest.decode())._added(whole)
        if (old := self._element(wanted)) is None:
            return self._added(whole)
        items = old.all(f"{RDF} li")
        if items and not _default(items):
            return self._spliced(items[0].start, items[0].start, item)
        target = _default(items) or old
        opening = self._start_tag(target)
        is_empty = opening[0].endswith(b"/>")
        end = opening.end() if is_empty else self.content.index(b">", target.closing) + 1
        return self._spliced(target.start, end, item if items else whole)

    def _added(self, element: str) -> "Packet":
        about = next((d.attributes.get(f"{RDF} about", "") for d in self.rdf.children), "")
        opening = f'<rdf:Description xmlns:rdf="{RDF}" rdf:about={quoteattr(about)}>'
        new = f"{opening}{element}</rdf:Description>\n"
        return self._spliced(self.rdf.closing, self.rdf.closing, new)

    def _spliced(self, start: int, end: int, new: str) -> "Packet":
        return Packet(self.content[:start] + new.encode() + self.content[end:])

    def _start_tag(self, element: _Element) -> re.Match[bytes]:
        tag = _START_TAG.match(self.content, element.start)
        assert tag is not None
        return tag

    def _element(self, wanted: Property) -> _Element | None:
        # Not `all`: a face or a version inside another property has a description of its own.
        properties = (one for description in self.rdf.children for one in description.children)
        return next((one for one in properties if one.name == str(wanted)), None)

    def _prefix(self, wanted: Property) -> str:
        """exiv2 reads no field of a file that has two prefixes for one namespace."""
        usual = wanted.prefix
        while usual in self.prefixes.values():
            usual += "_"
        return self.prefixes.get(wanted.namespace, usual)

    def _parsed(self) -> _Element:
        parser = expat.ParserCreate("utf-8", " ")
        path = [_Element("", {}, 0)]

        def start(name: str, attributes: dict[str, str]) -> None:
            path[-1].children.append(_Element(name, attributes, parser.CurrentByteIndex))
            path.append(path[-1].children[-1])

        def end(_name: str) -> None:
            path.pop().closing = parser.CurrentByteIndex

        def declare(prefix: str | None, namespace: str) -> None:
            if prefix:
                self.prefixes.setdefault(namespace, prefix)

        def refuse(*_declaration: object) -> None:
            raise ValueError("it declares a document type")

        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.StartNamespaceDeclHandler, parser.StartDoctypeDeclHandler = declare, refuse
        parser.CharacterDataHandler = lambda text: path[-1].pieces.append(text)
        parser.Parse(self.content.decode(), True)
        return path[0]


def _default(items: list[_Element]) -> _Element | None:
    return next((item for item in items if item.attributes.get(_LANGUAGE) == "x-default"), None)
