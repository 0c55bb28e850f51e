"""The model card: a model folder's README.md, with its data, scores, limits and recipe."""

from pathlib import Path

import tomli_w

from tellapart.core.config.schema import Config
from tellapart.core.storage import write_text
from tellapart.core.version import __version__
from tellapart.scoring.metrics import column_of
from tellapart.scoring.scores import Scores
from tellapart.scoring.tables import SCALE, markdown_text, number
from tellapart.training.checkpoint import Curve
from tellapart.training.data import TrainingData
from tellapart.training.job import Job

CARD = "README.md"
_HEAD = """---
pipeline_tag: image-to-text
tags: [tellapart]
---

# An image captioner trained with tellapart {version}

Its architecture is {kind}, and it reads {source}. In this folder:

```sh
tellapart caption photos/ --model .{flag}
```"""


def write_card(
    folder: Path, job: Job, config: Config, curve: Curve, test: Scores | None = None
) -> None:
    """``test`` has this model's scores alone. A card that is there may be edited, so it stays."""
    if (folder / CARD).exists():
        return
    is_imported = bool(config.features.file)
    encoder = f"images through the encoder {markdown_text(job.data.features.encoder.name)}"
    parts = [
        _HEAD.format(
            version=__version__,
            kind=markdown_text(config.model.kind),
            source="imported features" if is_imported else encoder,
            flag=" --features PATH" * is_imported,
        ),
        *_data(job.data),
        *_scores(curve, test),
        *_limits(job.data, config),
        "## Recipe",
        "Save this as `recipe.toml`, and give it to `tellapart train` as `--config`."
        + f" This model is training number {job.repeat + 1} of `run --seeds`." * bool(job.repeat),
        f"```toml\nextends = []\n{tomli_w.dumps(config.model_dump())}```",
    ]
    write_text(folder / CARD, "\n\n".join(parts) + "\n")


def _data(data: TrainingData) -> list[str]:
    splits = {name: data.dataset.split(name).examples for name in ("train", "val", "test")}
    rows = [
        [name, f"{len(examples):,}", f"{sum(len(e.captions) for e in examples):,}"]
        for name, examples in splits.items()
    ]
    name = markdown_text(Path(data.dataset.source).name or "The dataset")
    return [
        "## Data",
        f"From {name}. The model learned from the train split only.",
        _table(["Split", "Images", "Captions"], rows),
    ]


def _scores(curve: Curve, test: Scores | None) -> list[str]:
    last_stage = [row for row in curve if row["stage"] == curve[-1]["stage"]]
    kept = max(reversed(last_stage), key=lambda row: row["cider"])
    parts = [
        "## Scores",
        f"The weights are those of epoch {kept['epoch']} of the stage {kept['stage']}. On the val "
        f"split, which chose that epoch and so flatters it, CIDEr is {kept['cider']:.1f} and "
        f"CIDErBtw {kept['ciderbtw']:.1f}, with no guide and no reranking.",
    ]
    if test is None:
        return [*parts, "The test split was not scored. `tellapart run` does that."]
    rows = [
        [markdown_text(heading), number(test[key]), markdown_text(column_of(key).meaning)]
        for key, heading in test.headings.items()
    ]
    return [
        *parts,
        _table(["On the test split", "Score", "Meaning"], rows),
        f"{SCALE} The run's `scores.json` has the intervals. Compare only under this signature:",
        f"`{test.signature}`",
    ]


def _limits(data: TrainingData, config: Config) -> list[str]:
    limits = [
        "A caption can name what is not in the picture. Read it before you rely on it.",
        "The scores hold for images like this dataset's, and for one training: another seed gives "
        "other scores.",
        "It repeats the wording and the biases of its training captions. Neither was examined.",
        "The licences of the data and of the encoder may limit how you use and share it.",
    ]
    if config.model.kind != "pretrained":
        limits.append(
            f"It knows {len(data.corpus.vocabulary.words):,} words, and learned from captions "
            f"cut at {config.text.max_words} words."
        )
    return ["## Limits", "\n".join(f"- {limit}" for limit in limits)]


def _table(head: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])
