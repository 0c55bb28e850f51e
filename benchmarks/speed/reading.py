"""Time the readers beside json.loads on COCO's Karpathy test split.

python -m benchmarks.speed.reading ../shared/data/coco
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from tellapart.data import align_results, as_references, as_results


def best_milliseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(15):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main(folder: Path) -> None:
    references, results = folder / "karpathy_test.json", folder / "outputs/tda_csgd.json"
    parsed = best_milliseconds(lambda: [json.loads(p.read_bytes()) for p in (references, results)])
    read = best_milliseconds(
        lambda: align_results(as_results(results), as_references(references), name=results.stem)
    )
    print(f"json.loads alone         {parsed:4.0f} ms")
    print(f"read, check and match    {read:4.0f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
