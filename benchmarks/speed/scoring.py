"""Time scoring beside pycocoevalcap: python -m benchmarks.speed.scoring [--data ../shared/data]

Every run is a new process, so nothing is cached. "In process" goes from the three files to the
scores, after the imports. We compute all our default metrics, which are more than the peer's.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.stopwatch import Seconds, peak_megabytes, timed

HERE = Path(__file__).resolve().parent
MODULES = "scoring_peer, stopwatch, tellapart.cli.main, tellapart.api.score"
IN_PROCESS = """
import json, sys
from benchmarks.speed.stopwatch import timed
from tellapart.api.score import score
references, results, similar = sys.argv[1:]
scores, seconds = timed(lambda: score(references, results, similar=similar))
print(json.dumps({"scores": dict(scores), "seconds": seconds}))
"""


def run(*arguments):
    """A Python program's JSON output, its time, and the peak memory of its largest process."""

    def until_it_ends():
        command = [sys.executable, *map(str, arguments)]
        with subprocess.Popen(command, cwd=HERE, stdout=subprocess.PIPE) as child:
            output = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit(f"Failed: {command}")
        return json.loads(output), usage

    (output, usage), seconds = timed(until_it_ends)
    return output, seconds, peak_megabytes(usage)


def median(times):
    return Seconds(*(sorted(values)[len(values) // 2] for values in zip(*times, strict=True)))


def compare(title, theirs, ours):
    print(f"{title}\n  pycocoevalcap: {theirs}\n  tellapart:     {ours}")
    print(f"  ratio:         {theirs.wall / ours.wall:.1f} wall, {theirs.cpu / ours.cpu:.1f} CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=HERE.parents[2] / "shared" / "data")
    parser.add_argument("--runs", type=int, default=5, help="of ours; the median is shown")
    options = parser.parse_args()
    coco = options.data.resolve() / "coco"
    references, results = coco / "karpathy_test.json", coco / "outputs" / "tda_csgd.json"
    similar = coco / "similar_test.json"

    peer, peer_seconds, peer_memory = run("scoring_peer.py", references, results, similar)
    inside = [run("-c", IN_PROCESS, references, results, similar)[0] for _ in range(options.runs)]
    command = ["score", references, results, "--similar", similar, "--format", "json"]
    whole = [run("-m", "tellapart", *command) for _ in range(options.runs)]

    compare("In process", Seconds(*peer["seconds"]), median(one["seconds"] for one in inside))
    compare("Whole command", peer_seconds, median(seconds for _, seconds, _ in whole))
    print(f"Peak memory: {peer_memory:.0f} MB against our {max(m for *_, m in whole):.0f} MB")
    ours = whole[0][0]["systems"][0]["scores"]
    difference = max(abs(ours[key] - value) for key, value in peer["scores"].items())
    print(f"Largest difference in a score: {difference:.1e}")


if __name__ == "__main__":
    # Both sides start from compiled modules, as they do after a plain pip install.
    with tempfile.TemporaryDirectory() as bytecode:
        os.environ |= {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
        run("-c", f"import {MODULES}; print(0)")
        main()
