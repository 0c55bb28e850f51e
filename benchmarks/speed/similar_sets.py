"""Time exact CIDEr similar sets on COCO: python -m benchmarks.speed.similar_sets [--images 8000]"""

import argparse
from itertools import chain

import numpy as np

from benchmarks.coco_text import coco_captions
from benchmarks.speed.stopwatch import peak_megabytes, timed
from tellapart.similar import by_cider
from tellapart.similar.cider import cider_similarity
from tellapart.similar.ranking import id_ranks
from tellapart.text.ngrams import CiderD, IdfTable
from tellapart.text.ngrams.ragged import offsets_of, sizes_of
from tellapart.text.tokenizer import tokenize_all

K = 5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, help="default: all 123,287")
    parser.add_argument("--check", type=int, default=5, help="sets to check against every image")
    options = parser.parse_args()

    texts = coco_captions(options.images)
    ids = list(texts)
    captions, tokenizing = timed(lambda: [tokenize_all(own) for own in texts.values()])
    sets, searching = timed(lambda: by_cider(ids, captions, K))
    print(f"{len(ids):,} images, K = {K}")
    print(f"tokenizing:   {tokenizing}")
    print(f"similar sets: {searching}")
    print(f"peak memory:  {peak_megabytes():,.0f} MB", flush=True)

    flat = list(chain.from_iterable(captions))
    vectors = CiderD(flat, IdfTable.from_documents(captions)).references
    offsets, everyone, ranks = offsets_of(sizes_of(captions)), np.arange(len(ids)), id_ranks(ids)
    for image in np.random.default_rng(0).choice(len(ids), options.check, replace=False):
        similarity = cider_similarity(vectors, offsets, np.full(len(ids), image), everyone)
        similarity[image] = -1
        best = [ids[other] for other in np.lexsort((ranks, -similarity.round(12)))[:K]]
        if best != sets.neighbours[ids[image]]:
            raise SystemExit(f"The set of image {ids[image]} is wrong.")
    print(f"{options.check} random sets equal an exhaustive search")


if __name__ == "__main__":
    main()
