"""What a pycocoevalcap user runs to get BLEU, ROUGE-L, CIDEr and CIDErBtw.

python -m benchmarks.speed.scoring_peer REFERENCES RESULTS SIMILAR
"""

import json
import sys
from pathlib import Path

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer


def by_image(annotations):
    captions = {}
    for annotation in annotations:
        captions.setdefault(annotation["image_id"], []).append(annotation)
    return captions


def peer_scores(*paths):
    references, results, similar = (json.loads(Path(path).read_bytes()) for path in paths)
    gts = PTBTokenizer().tokenize(by_image(references["annotations"]))
    res = PTBTokenizer().tokenize(by_image(results))
    between = {i: [text for other in similar[str(i)] for text in gts[int(other)]] for i in gts}
    bleu, _ = Bleu(4).compute_score(gts, res, verbose=0)
    scores = {f"bleu{n}": value for n, value in enumerate(bleu, 1)}
    scores["rouge_l"], _ = Rouge().compute_score(gts, res)
    scores["cider"], _ = Cider().compute_score(gts, res)
    scores["ciderbtw"], _ = Cider().compute_score(between, res)
    return {key: 100 * value for key, value in scores.items()}


if __name__ == "__main__":
    from stopwatch import timed

    scores, seconds = timed(lambda: peer_scores(*sys.argv[1:]))
    print(json.dumps({"scores": scores, "seconds": seconds}))
