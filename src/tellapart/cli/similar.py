from pathlib import Path
from typing import Annotated

from typer import Option

from tellapart.cli.options import Data, Device, Encoder, Images, Overwrite
from tellapart.config import SIGLIP


def similar(
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the sets.")],
    by: Annotated[
        str, Option(metavar="NAME", help="vsepp, scan, clip, image, cider or random.")
    ] = "vsepp",
    k: Annotated[int, Option("-k", metavar="K", help="Images in each set.")] = 5,
    split: Annotated[str | None, Option(metavar="NAME", help="Only this split.")] = None,
    encoder: Encoder = SIGLIP,
    images: Images = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Find each image's look-alikes within its split.

    cider and random need no images. vsepp and scan first train a listener on the train split.

    \b
    tellapart similar flickr8k/ --split test --out similar.json
    tellapart similar captions.json --by cider --out similar.json
    """
    from tellapart.workflows.similar import find_similar

    find_similar(
        data,
        out,
        by=by,
        k=k,
        split=split,
        encoder=encoder,
        images=images,
        device=device,
        overwrite=overwrite,
    )
    print(out)
