"""Turn a file's bytes into text."""

import codecs

from tellapart.core.errors import ConfigError, DataError, warn


def decoded(content: bytes, source: object, encoding: str | None = None) -> str:
    """Unicode is read as such, and anything else as ``encoding``, or else as Windows-1252."""
    from charset_normalizer import from_bytes

    try:
        width = len("a".encode(encoding or "cp1252"))
    except (LookupError, ValueError):
        raise ConfigError(f"--encoding {encoding} is unknown. Try one like mac_roman.") from None
    allowed = ["utf_8", "utf_16", "utf_32", codecs.lookup(encoding or "cp1252").name]
    # Shown one character, the library has no statistics to guess by: what decodes is taken.
    found = from_bytes(
        content, 1, width, threshold=float("inf"), cp_isolation=allowed, preemptive_behaviour=False
    ).best()
    mend = "Name its encoding, as in --encoding mac_roman, or save it as UTF-8."
    if found is None:
        raise DataError(f"{source} is not UTF-8, UTF-16 or {encoding or 'Windows-1252'}. {mend}")
    if not (encoding or found.encoding.startswith("utf")):
        warn(f"{source} is not Unicode, so it is read as Windows-1252, which may be wrong. {mend}")
    return str(found)
