"""How `caption` grows with ten times the pictures: python -m benchmarks.speed.caption_scale

The models are tiny and random, so that only our own work shows. Each size has a new process.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.speed.scoring_scale import cost
from tests import tiny_models

COMMAND = "caption {} --model llava --listener siglip --checker blip_vqa --max-words 6"


def main():
    with tempfile.TemporaryDirectory() as root:
        os.environ["TELLAPART_CACHE"] = f"{root}/cache"
        for family in "llava", "siglip", "blip_vqa":
            tiny_models.save(family, Path(root, family))
        for count in 200, 2000:
            (folder := Path(root, str(count))).mkdir()
            for number in range(count):
                blocks = np.random.default_rng([count, number]).integers(256, size=(4, 4, 3))
                picture = Image.fromarray(blocks.astype(np.uint8)).resize((640, 480), Image.NEAREST)
                picture.save(folder / f"{number}.jpg")
            print("{:,}: {:.0f} s, {:,.0f} MB".format(count, *cost(COMMAND.format(count), root)))


if __name__ == "__main__":
    main()
