"""The size of a report on 5,000 images, and how long Chromium takes to open and search it.

    python -m benchmarks.speed.report [--data ../shared/data]

The text is real: COCO's Karpathy test split, with four systems' results. COCO's images are not in
the shared data, so 5,000 of Flickr8k's photographs stand in for them.
"""

import argparse
import base64
import io
import json
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from tellapart.api.report import make_report
from tellapart.data import read_dataset

SYSTEMS = ("updown_xe", "tda_csgd", "puret", "show_tell")


def write(shared: Path, out: Path) -> None:
    coco = read_dataset(shared / "coco" / "karpathy_test.json")
    photos = sorted((shared / "flickr8k" / "images").glob("*.jpg"))
    examples = [replace(e, path=photo) for e, photo in zip(coco.examples, photos, strict=False)]
    results = [shared / "coco" / "outputs" / f"{name}.json" for name in SYSTEMS]
    started = time.process_time()
    dataset = replace(coco, examples=tuple(examples))
    make_report(dataset, results, out, similar=shared / "coco" / "similar_test.json")
    print(f"written in {time.process_time() - started:.0f} s of CPU time")
    data = json.loads(out.read_text("utf-8").split('id="data">')[1].split("</script>")[0])
    width, height = Image.open(io.BytesIO(base64.b64decode(data["images"][0]["picture"]))).size
    print(
        f"{out.stat().st_size / 1e6:.1f} MB: {len(data['sets']):,} of {len(coco):,} sets, "
        f"{len(data['images']):,} pictures of {width} x {height}"
    )


def open_in_browser(out: Path) -> None:
    flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page()
        page.set_default_timeout(300_000)
        page.screenshot()  # the browser has finished starting
        session = browser.new_browser_cdp_session()

        def cpu_seconds() -> float:
            processes = session.send("SystemInfo.getProcessInfo")["processInfo"]
            return sum(process["cpuTime"] for process in processes)

        steps = {
            "open": lambda: page.goto(out.as_uri()),
            "most improved": lambda: page.select_option("#order", "improved"),
            "identical captions": lambda: page.select_option("#order", "identical"),
            "search": lambda: page.fill("#search", "bus"),
        }
        for name, step in steps.items():
            wall, cpu = time.perf_counter(), cpu_seconds()
            step()
            page.locator("article img").first.evaluate("image => image.decode()")
            wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
            print(f"{name}: {wall:.1f} s, with {cpu:.1f} s of CPU time in all Chromium's processes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    shared = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.html"
        write(shared, path)
        open_in_browser(path)
