"""The size of a report on 5,000 images, and how long Chromium takes to open and search it.

    python -m benchmarks.report [../shared/data]

The text is real: COCO's Karpathy test split, with four systems' results. COCO's images are not in
the shared data, so 5,000 of Flickr8k's photographs stand in for them.
"""

import base64
import io
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from PIL import Image

from tellapart.data import read_dataset
from tellapart.workflows.report import report
from tests.chromium import launched
from tests.report.material import gallery_data

SYSTEMS = ("updown_xe", "tda_csgd", "puret", "show_tell")

# Each order, then a search; timed inside the page, with layout.
SLOWEST_CONTROL = """() => Math.max(...[
  ["order", "improved"], ["order", "confusable"], ["order", "identical"], ["search", "red bus"],
].map(([id, value]) => {
  const control = document.getElementById(id), start = performance.now();
  control.value = value;
  control.dispatchEvent(new Event("input", { bubbles: true }));
  document.body.getBoundingClientRect();
  return performance.now() - start;
}))"""


def write(shared: Path, out: Path) -> None:
    coco = read_dataset(shared / "coco" / "karpathy_test.json")
    photos = sorted((shared / "flickr8k" / "images").glob("*.jpg"))
    examples = [replace(e, path=photo) for e, photo in zip(coco.examples, photos, strict=False)]
    results = [shared / "coco" / "outputs" / f"{name}.json" for name in SYSTEMS]
    started = time.process_time()
    dataset = replace(coco, examples=tuple(examples))
    report(dataset, results, out, similar=shared / "coco" / "similar_test.json")
    print(f"written in {time.process_time() - started:.0f} s of CPU time")
    data = gallery_data(out)
    width, height = Image.open(io.BytesIO(base64.b64decode(data["images"][0]["picture"]))).size
    print(
        f"{out.stat().st_size / 1e6:.1f} MB: {len(data['sets']):,} of {len(coco):,} sets, "
        f"{len(data['images']):,} pictures of {width} x {height}"
    )


def open_in_browser(out: Path) -> None:
    with launched() as browser:
        page = browser.new_page()
        page.goto("about:blank")
        started = time.perf_counter()
        page.goto(out.as_uri(), timeout=300_000)
        page.locator("article img").first.evaluate("image => image.decode()")
        print(f"first pictures shown in {time.perf_counter() - started:.1f} s")
        print(f"slowest sort or search: {page.evaluate(SLOWEST_CONTROL):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.html"
        write(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"), path)
        open_in_browser(path)
