"""`tellapart run`: a baseline and a distinctive captioner, and the evidence of their difference."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from tellapart import progress
from tellapart.captioners.folder import TrainedModel
from tellapart.compute import processes
from tellapart.config.recipe import Recipe
from tellapart.data import Dataset, write_results
from tellapart.decoding.captions import best_captions
from tellapart.decoding.look_alikes import LookAlikes
from tellapart.decoding.rerank import distinctive_captions
from tellapart.decoding.speakers import BeamSpeaker
from tellapart.errors import warn
from tellapart.listeners.vsepp import Vsepp
from tellapart.metrics.judging import Judge
from tellapart.metrics.scores import Scores
from tellapart.metrics.significance import RESAMPLES
from tellapart.similar import SimilarSets
from tellapart.storage import StrPath, write_json
from tellapart.training.materials import Materials
from tellapart.vision.features import Features
from tellapart.workflows.judge import ListenerJudge, open_judge
from tellapart.workflows.report import write_report
from tellapart.workflows.score import score
from tellapart.workflows.train import Curve, Job, opened_job

OWN_LISTENER = "listener"
FEW_TEST_IMAGES = 100
RECALL = ["r1", "r5", "r10"]
METRICS = ["bleu", "rouge_l", "cider", "ciderbtw", "unique", "vocabulary", "length", *RECALL]

Systems = dict[str, dict[str, str]]


def run(
    data: StrPath,
    out: StrPath,
    *,
    preset: str | None = None,
    config: StrPath | None = None,
    settings: Mapping[str, object] | None = None,
    images: StrPath | None = None,
    device: str = "auto",
) -> Scores:
    """Train and compare the two captioners in the folder ``out``. Called again, it goes on.

    ``settings`` change the preset or config file, as in ``{"dcr.alpha_r": 0.3}``.
    """
    with opened_job(data, Path(out), Recipe.load(preset, config, settings), images, device) as job:
        return compare(job, Path(out))


def compare(job: Job, out: Path, notes: Sequence[str] = (), author: str = "human") -> Scores:
    """``author`` names the row of the references themselves."""
    test = job.materials.dataset.split("test")
    # These come first, so that a wrong name does not cost a training run.
    judge, similar = judge_of(job.materials, test), job.sets("test", job.materials.config)
    systems, curves = _train_and_caption(job, out)
    scores = _scores(test, systems, similar, judge, author)
    if not processes.is_first():
        return scores
    similar.save(out / "similar.json")
    for name, captions in systems.items():
        write_results(out / "captions" / f"{name}.json", captions)
    write_json(out / "scores.json", scores.to_dict())
    compared = {name: systems[name] for name in curves}
    write_report(out / "report.html", test, compared, similar, scores, curves=curves, notes=notes)
    progress.note(f"Models, captions and scores are in {out}. Open {out / 'report.html'}.")
    return scores


def summary(scores: Scores) -> str:
    """The table without its intervals, then the three differences that the run is about."""
    bare = [replace(system, intervals={}, p_values={}) for system in scores.systems]
    lines = [
        replace(scores, systems=bare).format(),
        "",
        "Distinctive minus baseline (95% interval):",
    ]
    distinctive = scores["distinctive"]
    for key, better in ("cider", "higher"), ("ciderbtw", "lower"), ("r1", "higher"):
        low, high = distinctive.difference_intervals[key]
        change = f"{distinctive.differences[key]:+6.1f}  ({low:+.1f} to {high:+.1f})"
        lines.append(f"  {scores.headings[key]:9}{change:26}{better} is better")
    if distinctive.images < FEW_TEST_IMAGES:
        lines.append(
            f"With {distinctive.images} test images, chance decides most of this: the intervals "
            "leave out the luck of training.\nSee 'Small datasets' in docs/training.md."
        )
    return "\n".join(lines)


def _train_and_caption(job: Job, out: Path) -> tuple[Systems, dict[str, Curve]]:
    distinctive = job.materials.config
    baseline = distinctive.as_baseline()
    if baseline == distinctive:
        warn("This recipe uses neither DCR nor CS-GD, so the two models are the same.")
    features = job.materials.features_of("test")
    systems, curves = {}, {}
    for name, config in ("baseline", baseline), ("distinctive", distinctive):
        model, curves[name] = job.train(name, config)
        processes.on_first(partial(model.save, out / "models" / name))
        systems[name] = captions_of(model, features)
        minutes = curves[name][-1]["seconds"] / 60
        progress.note(f"The {name} model took {minutes:.1f} minutes to train.")
        if config.decoding.distinct:  # what training alone did
            systems[f"{name}-plain"] = best_captions(model, features)
        del model  # two pretrained ones may not fit at once
    # RL on CIDEr is itself what makes captions bland, so the baseline also appears without it.
    stages = list(
        takewhile(lambda name: baseline.stages[name].alpha_l == 1, baseline.active_stages)
    )
    if 0 < len(stages) < len(baseline.active_stages):
        before_rl, _ = job.train("baseline", baseline, until=stages[-1])
        systems["baseline-before-rl"] = best_captions(before_rl, features)
    return systems, curves


def captions_of(model: TrainedModel, features: Features) -> dict[str, str]:
    """What `caption` gives for these images with this model."""
    decoding = model.config.decoding
    if not decoding.distinct or model.listener is None:
        return best_captions(model, features)
    folder = LookAlikes(list(features.keys), model.listener.embed_images(features))
    speaker = BeamSpeaker([model], [features], decoding.beam)
    return distinctive_captions(speaker, model.listener, folder, decoding.distinct)


def judge_of(materials: Materials, test: Dataset) -> Judge:
    config, features = materials.config, materials.features
    name = config.evaluation.judge
    if name != OWN_LISTENER and not all(example.path for example in test.examples):
        warn(f"{name} cannot judge without the images, so a listener is trained for that.")
        name = OWN_LISTENER
    if name != OWN_LISTENER:
        return open_judge(name, test, str(features.device), config.features.grid, config.precision)
    # Another seed: the listener that chose the similar sets or gave a reward is no judge.
    listener = materials.listener(Vsepp, config.seed + 1)
    return ListenerJudge("vsepp", listener, materials.features_of("test"))


def _scores(
    test: Dataset, systems: Systems, similar: SimilarSets, judge: Judge, author: str
) -> Scores:
    scores = score(test, systems, similar=similar, metrics=METRICS, judge=judge)
    # A human caption is one of the references, so only recall says anything about it.
    first_captions = {example.id: example.captions[0] for example in test.examples}
    human = score(test, {author: first_captions}, metrics=RECALL, judge=judge, bootstrap=RESAMPLES)
    return replace(scores, systems=[*scores.systems, *human.systems])
