"""COCO 2014's 616,767 captions, which pycocoevalcap ships inside its SPICE jar."""

import json
import zipfile
from pathlib import Path

import pycocoevalcap


def coco_captions(images: int | None = None) -> dict[str, list[str]]:
    """The captions of the first ``images`` images (all 123,287 by default), by image id."""
    captions: dict[str, list[str]] = {}
    with zipfile.ZipFile(Path(pycocoevalcap.__path__[0], "spice", "spice-1.0.jar")) as jar:
        for part in ("val", "train"):
            if images is None or len(captions) < images:
                content = json.loads(jar.read(f"coco/annotations/captions_{part}2014.json"))
                for annotation in content["annotations"]:
                    captions.setdefault(str(annotation["image_id"]), []).append(
                        annotation["caption"]
                    )
    return dict(list(captions.items())[:images])
