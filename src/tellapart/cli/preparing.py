"""``tellapart features`` and ``similar``"""

from pathlib import Path
from typing import Annotated

from typer import Option

from tellapart.cli.options import (
    Data,
    Device,
    Encoder,
    Encoding,
    IdField,
    Images,
    Overwrite,
    Plugins,
    ReferenceField,
)
from tellapart.core.config import SIGLIP


def features(
    data: Data,
    encoder: Encoder = SIGLIP,
    grid: Annotated[int, Option(metavar="N", help="Keep N x N regions an image.")] = 4,
    detector: Annotated[
        str | None, Option(metavar="MODEL", help="Keep the objects that it finds, not a grid.")
    ] = None,
    images: Images = None,
    device: Device = "auto",
    precision: Annotated[
        str, Option(metavar="NAME", help="bfloat16 is faster where the processor has it.")
    ] = "auto",
    id_field: IdField = None,
    reference_field: ReferenceField = None,
    encoding: Encoding = None,
) -> None:
    """Encode a dataset's images into the cache, and print where they are.

    \b
    tellapart features flickr8k/
    tellapart features flickr8k/ --encoder facebook/dinov2-small
    """
    from tellapart.api.features import extract_features

    folder = extract_features(
        data,
        encoder=encoder,
        grid=grid,
        detector=detector,
        images=images,
        device=device,
        precision=precision,
        id_field=id_field,
        reference_field=reference_field,
        encoding=encoding,
    )
    print(folder)


def similar(
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the sets.")],
    by: Annotated[
        str, Option(metavar="NAME", help="vsepp, scan, clip, image, cider, random, or a plugin's.")
    ] = "vsepp",
    k: Annotated[int, Option("-k", metavar="K", help="Images in each set.")] = 5,
    split: Annotated[str | None, Option(metavar="NAME", help="Only this split.")] = None,
    encoder: Encoder = SIGLIP,
    images: Images = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
    plugin: Plugins = None,
    id_field: IdField = None,
    reference_field: ReferenceField = None,
    encoding: Encoding = None,
) -> None:
    """Find each image's look-alikes within its split.

    cider and random need no images. vsepp and scan first train a listener on the train split.

    \b
    tellapart similar flickr8k/ --split test --out similar.json
    tellapart similar captions.json --by cider --out similar.json
    """
    from tellapart.api.similar import find_similar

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
        id_field=id_field,
        reference_field=reference_field,
        encoding=encoding,
    )
    print(out)
