"""Turn a file's bytes into text."""

import json

from tellapart.core.errors import ConfigError, DataError, visible


def decoded(content: bytes, source: object, encoding: str | None = None) -> str:
    """Unicode is read as such, without its byte-order mark, and anything else as ``encoding``."""
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise ConfigError(f"--encoding {encoding} is unknown. Try one like cp1252.") from None
    for name in filter(None, (json.detect_encoding(content), encoding)):
        try:
            text = content.decode(name)
            break
        except UnicodeDecodeError as error:
            failure = error
    else:
        raise DataError(f"{source}, {_unreadable_line(failure, encoding)}")
    if (nul := text.find("\0")) >= 0:
        line = text.count("\n", 0, nul) + 1
        raise DataError(f"{source}, line {line} has NUL bytes: it is damaged, or it is not text.")
    return text


def _unreadable_line(error: UnicodeDecodeError, encoding: str | None) -> str:
    before, after = error.object[: error.start], error.object[error.start :]
    number = before.count(b"\n") + 1
    line = before.rpartition(b"\n")[2][-40:] + after[:40].partition(b"\n")[0].rstrip()
    return (
        f"line {number} is not {encoding or error.encoding.upper()}: "
        f"'{visible(line.decode('ascii', 'backslashreplace'))}'. Save the file as UTF-8. Or try "
        "--encoding cp1252 (Western), cp1250, cp1251, mac_roman, gbk, shift_jis or its like."
    )
