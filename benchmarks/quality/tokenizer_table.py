"""Make the tokenizer's table: the pieces of COCO's captions that its rules split wrongly.

    python -m benchmarks.quality.tokenizer_table

A piece is text between spaces, or a part of it that the rules cut off. What is right is whatever
pycocoevalcap's tokenizer, which needs Java, most often gives for it. No other text is read.
"""

import json
from collections import Counter, defaultdict
from itertools import chain, pairwise

from benchmarks.coco_text import coco_captions
from tellapart.scoring.metrics.java.tokenizer import tokenized_by_the_jar
from tellapart.text.tokenizer import RULES, TABLE, split

SOURCE = (
    "Pieces of the captions of COCO 2014 (Lin et al. 2014, Chen et al. 2015; CC BY 4.0), each "
    "with the words that pycocoevalcap 1.2 gives for it."
)


def answers_of_the_jar(captions):
    pieces = chain.from_iterable(map(str.split, captions))
    # Whether a stop ends a sentence depends on what follows, so each piece keeps its successor.
    pairs = Counter((piece, after if "." in piece else "and") for piece, after in pairwise(pieces))
    seen = {piece for piece, _ in pairs}
    for rule in RULES:
        parts = {part for piece in seen for part in rule(piece)} - seen
        pairs.update((part, "and") for part in sorted(parts))
        seen |= parts
    lines = [line for piece, after in pairs for line in (piece, f"{after} and")]
    votes = defaultdict(Counter)
    answers = tokenized_by_the_jar(lines)[::2]
    for ((piece, _), count), words in zip(pairs.items(), answers, strict=True):
        votes[piece][" ".join(words)] += count
    return {piece: max(sorted(counts), key=counts.get) for piece, counts in votes.items()}


def table_of(answers):
    """Short and lower-case pieces come first, since their entries may mend the others."""
    table = {}
    for piece in sorted(answers, key=lambda piece: (len(piece), piece != piece.lower(), piece)):
        if " ".join(split(piece, RULES, table)) != answers[piece]:
            table[piece] = answers[piece]
    return table


def main():
    table = table_of(answers_of_the_jar(chain.from_iterable(coco_captions().values())))
    content = {"source": SOURCE, "pieces": dict(sorted(table.items()))}
    TABLE.write_text(json.dumps(content, indent=0) + "\n")
    print(f"Wrote {len(table)} pieces to {TABLE}.")


if __name__ == "__main__":
    main()
