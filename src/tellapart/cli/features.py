from typing import Annotated

from typer import Option

from tellapart.cli.options import Data, Device, Encoder, Images
from tellapart.config import SIGLIP


def features(
    data: Data,
    encoder: Encoder = SIGLIP,
    grid: Annotated[int, Option(metavar="N", help="Keep N x N regions an image.")] = 4,
    images: Images = None,
    device: Device = "auto",
    precision: Annotated[
        str, Option(metavar="NAME", help="bfloat16 is faster where the processor has it.")
    ] = "auto",
) -> None:
    """Encode a dataset's images into the cache, and print where they are.

    \b
    tellapart features flickr8k/
    tellapart features flickr8k/ --encoder facebook/dinov2-small
    """
    from tellapart.workflows.features import extract_features

    store = extract_features(
        data, encoder=encoder, grid=grid, images=images, device=device, precision=precision
    )
    print(store)
