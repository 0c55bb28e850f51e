"""The experiment of `run`: a baseline and a distinctive captioner, and their difference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from tellapart.core import progress
from tellapart.core.config.schema import Config, StageConfig
from tellapart.core.errors import warn
from tellapart.core.storage import write_json
from tellapart.data import Dataset, write_results
from tellapart.models import distributed
from tellapart.models.beams import best_captions
from tellapart.models.judges import ListenerJudge, open_judge
from tellapart.models.rerank import captions_of
from tellapart.scoring.appraisal import appraise
from tellapart.scoring.bootstrap import RESAMPLES
from tellapart.scoring.comparison import Comparison
from tellapart.scoring.corpus import Judge
from tellapart.scoring.inputs import Systems
from tellapart.scoring.metrics import RECALL, keys_named
from tellapart.scoring.scorer import ScoreOptions, score_systems
from tellapart.scoring.scores import Scores
from tellapart.scoring.sources import Seeds
from tellapart.similar import SimilarSets
from tellapart.training.card import write_card
from tellapart.training.checkpoint import Curve
from tellapart.training.data import TrainingData
from tellapart.training.job import Job
from tellapart.web.report.findings import FEW_IMAGES
from tellapart.web.report.page import write_report

OWN_LISTENER = "listener"
REPORTED = [
    "bleu",
    "rouge_l",
    "cider",
    "ciderbtw",
    "cider_pick",
    "unique",
    "vocabulary",
    "length",
    *RECALL,
]
ROLES = {
    "baseline": "trained the usual way; the others are compared with it",
    "distinctive": "the same model and data, made to tell look-alikes apart",
    "distinctive-alone": "“distinctive” given one picture at a time, with no reranking",
    "distinctive-plain": "“distinctive” with no help from the listener: what training alone did",
    "baseline-before-rl": "“baseline” before its reinforcement learning",
}


@dataclass(frozen=True)
class Trial:
    """What one seed gave."""

    job: Job
    systems: Systems  # the captions of the test split
    curves: dict[str, Curve]  # of the two models


def compare(
    job: Job, out: Path, notes: Sequence[str] = (), author: str = "human", seeds: int = 1
) -> Scores:
    """``author`` names the row of the references themselves."""
    test = job.data.dataset.split("test")
    # These come first, so that a wrong name does not cost a training run.
    judge, similar = judge_of(job.data, test), job.sets("test", job.data.config)
    more = job.data.config.evaluation.metrics
    keys_named([*REPORTED, *more])
    if job.data.config.as_baseline() == job.data.config:
        warn("This recipe uses neither DCR nor CS-GD, so the two models are the same.")
    trials = [_train_and_caption(replace(job, repeat=repeat), out) for repeat in range(seeds)]
    scores = _scores(test, trials, similar, judge, more, author)
    if not distributed.is_first():
        return scores
    similar.save(out / "similar.json")
    for trial in trials:
        for name, captions in trial.systems.items():
            write_results(out / "captions" / f"{trial.job.named(name)}.json", captions)
        for name, config in _recipes(job).items():
            own = scores.of_seed(name, trial.job.repeat)
            folder = out / "models" / trial.job.named(name)
            write_card(folder, trial.job, config, trial.curves[name], own)
    write_json(out / "scores.json", scores.to_dict())
    shown = {name: trials[0].systems[name] for name in _recipes(job)}
    write_report(
        out / "report.html",
        appraise(Comparison(test, shown, similar), scores),
        curves=trials[0].curves,
        notes=notes,
        roles=ROLES | {author: "each image's first reference, as a yardstick for the judge"},
        stages={name: _lesson(stage) for name, stage in job.data.config.active_stages.items()},
    )
    if (out / "models" / replace(job, repeat=seeds).named("baseline")).exists():
        warn(f"{out} holds more seeds than the {seeds} now reported. Raise --seeds to use them.")
    progress.note(f"Models, captions and scores are in {out}. Open {out / 'report.html'}.")
    return scores


def summary(scores: Scores) -> str:
    """The table, then the three differences that the run is about."""
    has_seeds = scores.seeds > 1
    brief = [
        replace(system, intervals=system.intervals if has_seeds else {}, p_values={})
        for system in scores.systems
    ]
    about_seeds = f"Means of {scores.seeds} seeds. Intervals cover both the seeds and the images."
    lines = [
        replace(scores, systems=brief).format(),
        *[about_seeds] * has_seeds,
        "",
        "Distinctive minus baseline (95% interval); higher is better:",
    ]
    baseline, distinctive = scores["baseline"], scores["distinctive"]
    for key in "cider", "cider_pick", "r1":
        low, high = distinctive.difference_intervals[key]
        change = f"{distinctive.differences[key]:+6.1f}  ({low:+.1f} to {high:+.1f})"
        if has_seeds:
            pairs = zip(distinctive.by_seed[key], baseline.by_seed[key], strict=True)
            change = f"{change:27} by seed: {', '.join(f'{new - old:+.1f}' for new, old in pairs)}"
        lines.append(f"  {scores.headings[key]:12}{change}")
    if distinctive.images < FEW_IMAGES and not has_seeds:
        lines.append(
            f"With {distinctive.images} test images, chance decides most of this: the intervals "
            "leave out the luck of training.\nSee 'Small datasets' in docs/training.md."
        )
    return "\n".join(lines)


def _lesson(stage: StageConfig) -> str:
    imitation = "Cross-entropy: the model learns to copy the references, word by word."
    reward = "Reinforcement learning: the model writes captions, and learns from their scores."
    return " ".join([imitation] * (stage.alpha_l > 0) + [reward] * (stage.alpha_l < 1))


def _recipes(job: Job) -> dict[str, Config]:
    return {"baseline": job.data.config.as_baseline(), "distinctive": job.data.config}


def _train_and_caption(job: Job, out: Path) -> Trial:
    baseline = job.data.config.as_baseline()
    features = job.data.features_of("test")
    systems, curves = {}, {}
    for name, config in _recipes(job).items():
        folder = out / "models" / job.named(name) if name == "distinctive" else None
        model, curves[name] = job.train(job.named(name), config, folder)
        systems[name] = captions_of(model, features)
        minutes = curves[name][-1]["seconds"] / 60
        progress.note(f"The {job.named(name)} model took {minutes:.1f} minutes to train.")
        if config.decoding.distinct and config.decoding.guide:
            systems[f"{name}-alone"] = best_captions(model, features, config.decoding.guide)
        if config.decoding.distinct or config.decoding.guide:  # what training alone did
            systems[f"{name}-plain"] = best_captions(model, features)
        del model  # two pretrained ones may not fit at once
    # Saved only now: if the other model diverges, new settings follow, and must replace nothing.
    job.train(job.named("baseline"), baseline, out / "models" / job.named("baseline"))
    # RL on CIDEr is itself what makes captions bland, so the baseline also appears without it.
    stages = list(
        takewhile(lambda name: baseline.stages[name].alpha_l == 1, baseline.active_stages)
    )
    if 0 < len(stages) < len(baseline.active_stages):
        before_rl, _ = job.train(job.named("baseline"), baseline, until=stages[-1])
        systems["baseline-before-rl"] = best_captions(before_rl, features)
    return Trial(job, systems, curves)


def judge_of(data: TrainingData, pool: Dataset) -> Judge:
    config, features = data.config, data.features
    name = config.evaluation.judge
    if name != OWN_LISTENER and not all(example.path for example in pool.examples):
        warn(f"{name} cannot judge without the images, so a listener is trained for that.")
        name = OWN_LISTENER
    if name != OWN_LISTENER:
        return open_judge(name, pool, str(features.device), config.features.grid, config.precision)
    # Another seed: the listener that chose the similar sets or gave a reward is no judge.
    listener = data.listener(config.seed + 1)
    return ListenerJudge(listener.name, listener, features.select(pool.ids))


def _scores(
    test: Dataset,
    trials: Sequence[Trial],
    similar: SimilarSets,
    judge: Judge,
    more: Sequence[str],
    author: str,
) -> Scores:
    systems = {name: Seeds(trial.systems[name] for trial in trials) for name in trials[0].systems}
    options = ScoreOptions(similar, metrics=[*REPORTED, *more], judge=judge)
    scores = score_systems(test, systems, options)
    # A human caption is one of the references, so only recall says anything about it.
    first_captions = {example.id: example.captions[0] for example in test.examples}
    recall = ScoreOptions(metrics=RECALL, judge=judge, bootstrap=RESAMPLES)
    human = score_systems(test, {author: first_captions}, recall)
    return replace(scores, systems=[*scores.systems, *human.systems])
