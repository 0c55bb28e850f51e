"""Run with -m: the command, which halts where a test wants it to.

BUSY_AT and HOLD_AT are globs. Before it writes the first file that matches BUSY_AT, the process
lets none of its threads run for twice the longest silence. Before the second file that matches
HOLD_AT, it says so and waits for good.
"""

import ctypes
import os
import sys
import threading
from collections import Counter
from pathlib import PurePath

from tellapart.cli.main import main
from tellapart.models import lifelines

HOLDING = "Holding."
written = Counter()


def is_due(setting, path, number):
    matches = setting in os.environ and PurePath(path).match(os.environ[setting])
    written[setting] += matches
    return matches and written[setting] == number


def before_a_rename(event, arguments):
    if event != "os.rename":
        return
    if is_due("BUSY_AT", arguments[1], 1):
        ctypes.PyDLL(None).sleep(2 * lifelines.SILENT_SECONDS)  # keeps the interpreter's lock
        print("Was busy.", file=sys.stderr, flush=True)
    if is_due("HOLD_AT", arguments[1], 2):
        print(HOLDING, file=sys.stderr, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    lifelines.SILENT_SECONDS, lifelines.SECONDS_TO_FOLLOW = 6, 10
    sys.addaudithook(before_a_rename)
    main()
