"""python -m tests.killer HOME ARGUMENTS...: a command, once unbroken and then killed ten times.

Each attempt runs in a folder of its own under HOME, with its own cache: `unbroken`, then
`killed-0`, and further ones if an attempt finishes before its kill. Forking spares the imports.
"""

import os
import random
import signal
import sys
import time
from pathlib import Path

from tellapart.cli.main import main
from tellapart.models.features import store
from tellapart.training import trainer

KILLS = 10


def attempt(folder, arguments, seconds=None):
    """Whether the command finished."""
    folder.mkdir(exist_ok=True)
    child = os.fork()
    if not child:
        os.chdir(folder)
        os.environ["TELLAPART_CACHE"] = str(folder / "cache")
        main(arguments)
    if seconds is not None:
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code not in (0, -signal.SIGKILL):
        sys.exit(f"The command failed with {code}.")
    return code == 0


def kill_ten_times(home, arguments):
    started = time.monotonic()
    attempt(home / "unbroken", arguments)
    seconds, chance = time.monotonic() - started, random.Random(0)
    kills = finishes = 0
    while kills < KILLS:
        finished = attempt(home / f"killed-{finishes}", arguments, chance.uniform(0, 0.6 * seconds))
        kills, finishes = kills + (not finished), finishes + finished
    attempt(home / f"killed-{finishes}", arguments)


if __name__ == "__main__":
    import torch._dynamo  # noqa: F401 (the optimiser's own import)

    import tellapart.api.caption
    import tellapart.api.train  # noqa: F401

    if sys.argv[2] != "run":
        from transformers import AutoProcessor, LlavaModel, SiglipModel  # noqa: F401
    # So that kills also fall into the writing of files.
    store.SECONDS_PER_SHARD = trainer.SECONDS_BETWEEN_CHECKPOINTS = 0
    kill_ten_times(Path(sys.argv[1]), sys.argv[2:])
