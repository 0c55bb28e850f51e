"""Counts the times that the CPU waits for the device, by the line that caused each."""

import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import tellapart

PRODUCT = f"{Path(tellapart.__file__).parent}/"
_counters = []


@contextmanager
def waits():
    lines = Counter()
    _counters.append(lines)
    try:
        yield lines
    finally:
        _counters.pop()


def note_wait(cause):
    for lines in _counters:
        lines[f"{_innermost_line()} {cause}"] += 1


def _innermost_line():
    for frame, line in traceback.walk_stack(None):
        if (file := frame.f_code.co_filename).startswith(PRODUCT):
            return f"{file.removeprefix(PRODUCT)}:{line}"
    return "elsewhere"
