"""How soon `tellapart review` shows its first screen and its next picture, and in what memory.

    python -m benchmarks.speed.review [--pictures 20000] [--places text xmp table]

The pictures are hard links to a few 1600 x 1200 JPEGs. Each has a caption and the notes that
`caption` leaves, and half are approved already. No model is loaded. Beside each wall time stands
the CPU time of the server and of Chromium, for a busy machine. That needs Linux.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from benchmarks.speed.stopwatch import peak_megabytes
from tellapart.api.review import leave_notes
from tellapart.captioning.verdicts import Captions, Verdict
from tellapart.data.spreadsheet import csv_text
from tellapart.data.stores import XmpSidecars
from tellapart.web.review.record import Change, write_record

WORDS = ("a", "red", "small", "wooden", "dog", "boat", "table", "stands", "near", "the", "old")
TRIES = 5

# From the key to the frame in which another picture has been drawn.
MILLISECONDS_FOR_A_KEY = """async (key) => {
  const shown = () => document.querySelector("#picture img");
  const [before, started] = [shown(), performance.now()];
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  while (shown() === before) await new Promise((resolve) => setTimeout(resolve, 2));
  await shown().decode();
  await new Promise(requestAnimationFrame);
  return performance.now() - started;
}"""


def make_folder(folder: Path, count: int) -> tuple[dict[str, Path], Captions]:
    rng, names = random.Random(0), [f"IMG_{number:05}.jpg" for number in range(count)]
    paths = {name: folder / name for name in names}
    for number, path in enumerate(paths.values()):
        if number % 1000:
            path.hardlink_to(folder / names[number - 1])
        else:
            Image.effect_noise((400, 300), 60).convert("RGB").resize((1600, 1200)).save(path)
    nearest = {name: rng.sample(names, 3) for name in names}
    captions = Captions.of(
        {name: [" ".join(rng.choices(WORDS, k=16)) for _ in range(6)] for name in names},
        {name: Verdict(nearest[name][0], confidence=round(rng.random(), 3)) for name in names},
    )
    leave_notes(paths, captions, SimpleNamespace(nearest=nearest, first_of={n: n for n in names}))
    write_record(folder, [Change(name, "", captions[name], "approved") for name in names[::2]])
    return paths, captions


def write_captions(place: str, paths: dict[str, Path], captions: Captions) -> list[object]:
    """Returns the command's arguments."""
    folder = next(iter(paths.values())).parent
    if place == "table":
        table = folder.with_name("captions.csv")
        table.write_text(csv_text([("file_name", "text"), *captions.items()]))
        return [table, folder]
    if place == "xmp":  # one is written and the rest are copied from it, to spare the syncs
        first = next(iter(paths))
        XmpSidecars.beside({first: paths[first]}).write({first: captions[first]}, replace=True)
        packet = paths[first].with_suffix(".xmp").read_text("utf-8")
    for name, text in captions.items():
        content = packet.replace(captions[first], text) if place == "xmp" else text
        paths[name].with_suffix(".xmp" if place == "xmp" else ".txt").write_text(content, "utf-8")
    return [folder, *(["--xmp"] if place == "xmp" else [])]


def measure(page: Page, arguments: list[object]) -> str:
    session = page.context.browser.new_browser_cdp_session()

    def in_browser() -> float:
        return sum(
            one["cpuTime"] for one in session.send("SystemInfo.getProcessInfo")["processInfo"]
        )

    def in_server() -> float:
        ticks = Path(f"/proc/{server.pid}/stat").read_text().split()[13:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    command = [sys.executable, "-m", "tellapart", "review", *arguments, "--no-check"]
    started, before = time.perf_counter(), in_browser()
    server = subprocess.Popen([*command, "--no-browser"], stdout=subprocess.PIPE, text=True)
    try:
        page.goto(server.stdout.readline().strip())
        page.locator("#picture img").evaluate("image => image.decode()")
        wall, browser = time.perf_counter() - started, in_browser() - before
        figures = [f"first screen {wall:.1f} s (CPU {in_server():.1f} + {browser:.1f})"]
        for name, key in ("skip", "ArrowRight"), ("approval", "Enter"), ("edit", "Enter"):
            times = []
            for _ in range(TRIES):
                page.keyboard.press("1" if name == "edit" else "Shift")
                page.wait_for_timeout(1000)
                before = in_server(), in_browser()
                wall = page.evaluate(MILLISECONDS_FOR_A_KEY, key) / 1000
                times.append((wall, in_server() - before[0], in_browser() - before[1]))
            medians = (1000 * statistics.median(one) for one in zip(*times, strict=True))
            figures.append("after {} {:.0f} ms (CPU {:.0f} + {:.0f})".format(name, *medians))
        page.goto("about:blank")
    finally:
        server.terminate()
    usage = os.wait4(server.pid, 0)[2]
    return f"{', '.join(figures)}; the server's peak {peak_megabytes(usage):.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=20_000)
    parser.add_argument("--places", nargs="+", default=["text", "xmp", "table"])
    options = parser.parse_args()
    flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.environ["TELLAPART_CACHE"] = f"{scratch}/cache"
        (folder := Path(scratch, "photos")).mkdir()
        paths, captions = make_folder(folder, options.pictures)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page()
        page.set_default_timeout(300_000)
        page.screenshot()  # the browser has finished starting
        for place in options.places:
            print(f"{place}: {measure(page, write_captions(place, paths, captions))}", flush=True)
