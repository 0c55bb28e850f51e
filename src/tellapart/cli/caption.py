from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tellapart.cli.options import Device, Overwrite
from tellapart.errors import ConfigError
from tellapart.storage import refuse_to_overwrite


def caption(
    images: Annotated[
        list[Path], Argument(metavar="IMAGES...", help="Image files and folders, or a dataset.")
    ],
    model: Annotated[
        list[Path], Option(metavar="DIR", help="A model or run folder. Repeat it for an ensemble.")
    ],
    out: Annotated[Path | None, Option(metavar="FILE", help="Write COCO results (JSON).")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML gallery.")] = None,
    beam: Annotated[
        int | None, Option(metavar="N", help="The beam's width; the model's own by default.")
    ] = None,
    whole_beam: Annotated[
        bool, Option("--whole-beam", help="Print all N captions of each image, best first.")
    ] = False,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Caption this split of a dataset.")
    ] = None,
    features: Annotated[
        Path | None, Option(metavar="PATH", help="Bottom-up features, for a model trained on them.")
    ] = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Caption images with a trained model.

    \b
    tellapart caption photos/ --model runs/flickr8k
    tellapart caption flickr8k/ --split test --model models/a --model models/b --out results.json
    """
    if out is not None and out.suffix.lower() != ".json":
        raise ConfigError(f"--out writes COCO results, so {out} should end in .json.")
    if out is not None:
        refuse_to_overwrite(out, overwrite)
    from tellapart.data import write_results
    from tellapart.workflows import caption as workflow

    beams = workflow.caption_beams(
        images,
        model,
        beam=beam,
        split=split,
        features=features,
        report=report,
        device=device,
        overwrite=overwrite,
    )
    if out is not None:
        write_results(out, {name: captions[0] for name, captions in beams.items()})
    if out is None or whole_beam:
        for name, captions in beams.items():
            for text in captions if whole_beam else captions[:1]:
                print(name if name.isprintable() else ascii(name), text, sep="\t")
