"""Run with -m: the command, which halts or dies where a test wants it to.

HOLD_AT and DIE_AT are globs. Before it writes the second file that matches HOLD_AT, the process
says so and waits for good. Before the second that matches DIE_AT it is killed, unless torchrun
has restarted it. TIMEOUT is in seconds.
"""

import os
import signal
import sys
import threading
from collections import Counter
from datetime import timedelta
from pathlib import PurePath

from tellapart.cli.main import main
from tellapart.models import distributed

HOLDING = "Holding."
written = Counter()


def is_due(setting, path):
    matches = setting in os.environ and PurePath(path).match(os.environ[setting])
    written[setting] += matches
    return matches and written[setting] == 2


def before_a_rename(event, arguments):
    if event != "os.rename":
        return
    if is_due("DIE_AT", arguments[1]) and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        os.kill(os.getpid(), signal.SIGKILL)
    if is_due("HOLD_AT", arguments[1]):
        print(HOLDING, file=sys.stderr, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    distributed.TIMEOUT = timedelta(seconds=int(os.environ.get("TIMEOUT", "300")))
    sys.addaudithook(before_a_rename)
    main()
