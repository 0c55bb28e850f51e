"""Time and memory of matching names and of reading and writing the user's files, at two sizes.

python -m benchmarks.speed.own_files
"""

import io
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

from PIL import Image

from tellapart.data import Dataset, Example
from tellapart.data.stores import TableColumn, TextSidecars, XmpSidecars
from tellapart.data.stores.xmp_packet import DESCRIPTION, EMPTY, Packet

HEADER = "Handle,Title,Body (HTML),Variant Price,Image Src,Image Alt Text\n"
ROW = 'p{0},Mug {0},"<p>Glazed,\nwhite.</p>",8.00,https://shop.example/x/p{0}/front.jpg?v=1,\n'


def table(folder: Path, size: int) -> None:
    """Every picture is called front.jpg, and every other one is missing."""
    (folder / "export.csv").write_text(HEADER + "".join(map(ROW.format, range(size))))
    names = [f"p{number}/front.jpg" for number in range(0, size, 2)]
    dataset = Dataset(tuple(Example(name, (), name, folder / name) for name in names), "photos")
    column = TableColumn(folder / "export.csv", dataset)
    assert column.write(dict.fromkeys(names, "A mug."), replace=False) == len(names)


def sidecars(kind: type[TextSidecars | XmpSidecars], folder: Path, size: int) -> None:
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "JPEG")
    paths = {str(number): folder / f"{number}.jpg" for number in range(size)}
    for path in paths.values():
        path.write_bytes(picture.getvalue())
    kind.beside(paths).write(dict.fromkeys(paths, "A mug."), replace=False)
    assert len(kind.beside(paths).read()) == size


def xmp_lines(_: Path, size: int) -> None:
    content = Packet(EMPTY).with_text(DESCRIPTION, "@").content.replace(b"@", b"line\n" * size)
    assert len(Packet(content).text(DESCRIPTION)) == 5 * size


def main() -> None:
    for name, work, size in (
        ("table rows", table, 10_000),
        ("text sidecars", partial(sidecars, TextSidecars), 2_000),
        ("XMP sidecars", partial(sidecars, XmpSidecars), 2_000),
        ("lines in XMP", xmp_lines, 60_000),
    ):
        for count in size, 10 * size:
            with tempfile.TemporaryDirectory() as timed, tempfile.TemporaryDirectory() as traced:
                start = time.process_time()
                work(Path(timed), count)
                seconds = time.process_time() - start
                tracemalloc.start()
                work(Path(traced), count)
                peak = tracemalloc.get_traced_memory()[1] / 2**20
                tracemalloc.stop()
            print(f"{count:>8,} {name:<14} {seconds:6.2f} CPU s {peak:6.1f} MiB", flush=True)


if __name__ == "__main__":
    main()
