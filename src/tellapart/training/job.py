"""A job trains captioners through the stages of its recipe, in one run folder."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from tellapart.core import progress
from tellapart.core.config.recipe import Recipe
from tellapart.core.config.schema import Config, SimilarConfig
from tellapart.core.config.stage_settings import idle_settings, settings_through
from tellapart.core.errors import DataError, OutputError, TellapartWarning, warn
from tellapart.core.registry import CAPTIONERS
from tellapart.core.storage import StrPath
from tellapart.data import Dataset
from tellapart.models import distributed
from tellapart.models.beams import best_captions
from tellapart.models.captioners.base import Blueprint
from tellapart.models.captioners.folder import TrainedModel
from tellapart.models.devices import choose_device, in_precision, within_memory
from tellapart.models.listeners.base import listener_named
from tellapart.models.machines import check_same
from tellapart.models.randomness import seeded
from tellapart.scoring.scorer import ScoreOptions, score_systems
from tellapart.similar import SimilarSets
from tellapart.training.checkpoint import Checkpoint, Curve
from tellapart.training.data import TrainingData, captioned, digest, prepare
from tellapart.training.events import EVENTS, EventLog
from tellapart.training.losses import objectives_of
from tellapart.training.objectives.context import Context
from tellapart.training.run_folder import (
    MANIFEST,
    check_inputs,
    claimed,
    save_once,
    started_or_resumed,
    write_dataset,
)
from tellapart.training.similar_sets import build_sets, covers
from tellapart.training.trainer import Stage

# A fall in validation CIDEr. Noise, or a trade for distinctiveness, costs far less.
COLLAPSE_POINTS, COLLAPSE_SHARE = 15, 0.25
SAME_CIDER = 1.0  # more than another device's rounding moves it
SMALLER = "Lower model.width, listener.width or another size, or a stage's images_per_step."


@contextmanager
def opened_job(
    dataset: Dataset, out: Path, recipe: Recipe, images: StrPath | None, device: str
) -> Iterator["Job"]:
    where = choose_device(device)
    CAPTIONERS[recipe.config().model.kind].check(recipe.config())
    listener_named(recipe.config().listener.kind)
    dataset = captioned(dataset, images, recipe.config())
    check_inputs(out, dataset, recipe.config())
    check_same(dataset, recipe.config())
    with claimed(out) as work, within_memory(SMALLER):
        prepared = prepare(dataset, recipe, where)
        data = distributed.first_then_others(lambda: started_or_resumed(work, recipe, prepared))
        distributed.on_first(lambda: write_dataset(out, data.dataset))
        corpus = data.corpus
        progress.note(
            f"Training on {len(corpus.captions):,} images with {len(corpus.sentences):,} captions "
            f"and {len(corpus.vocabulary.words):,} words, on {where}."
        )
        for message in idle_settings(data.config, len(corpus.captions), len(corpus.sentences)):
            warn(message)
        job = Job(data, work)
        if data.config.similar != SimilarConfig():
            job.sets("train", data.config)  # a wrong name should not cost a training run
        yield job


@dataclass(frozen=True)
class Job:
    """Trains models on shared data. Each finished piece is a file in ``work``."""

    data: TrainingData
    work: Path
    repeat: int = 0  # how many seeds come before this one; they share all but the captioners
    sets_digest: str = ""  # of a file of training sets that the run's manifest does not cover

    def with_config(self, config: Config) -> "Job":
        """For other settings on the same features."""
        CAPTIONERS[config.model.kind].check(config)
        file = config.similar.file
        sets = "" if file in ("", self.data.config.similar.file) else SimilarSets.load(file).digest
        return Job(self.data.with_config(config), self.work, self.repeat, sets)

    def train(
        self, name: str, config: Config, folder: Path | None = None, until: str | None = None
    ) -> tuple[TrainedModel, Curve]:
        """The model after the stage ``until``, by default the last, and its training curve.

        It is saved in ``folder``, if there is one.
        """
        features = self.data.features_of("train")
        model = self._untrained(config)
        context = Context(
            config,
            self.data.corpus_for(model.codec),
            features,
            find_neighbours=lambda: self.sets("train", config).rows(list(features.keys)),
            listener=self.data.listener,
        )
        validate = partial(self._validate, model, self.sets("val", config))
        curve: Curve = []
        events = EventLog(self.work.parent / EVENTS / name, (self.work / MANIFEST).stat().st_mtime)

        def log(rows: Curve) -> None:
            distributed.on_first(lambda: events.catch_up(_joined(curve, rows)))

        precision = model.captioner.training_precision(config, features.device)
        for stage, schedule in config.active_stages.items():
            if self.data.doubts_words:
                with in_precision(precision, features.device):
                    _check_words(model, self._checkpoint(config, stage), validate)
            rows = Stage(
                name=stage,
                title=f"{name}, {stage}",
                config=schedule,
                seed=config.seed + self.repeat,
                precision=precision,
                model=model.captioner,
                features=features,
                objectives=partial(objectives_of, schedule, context),
                validate=validate,
                path=self._checkpoint(config, stage),
                log=log,
            ).run()
            _warn_of_collapse(f"{name}, {stage}", curve, rows)
            curve = _joined(curve, rows)
            if stage == until:
                break
        if folder is not None:
            distributed.on_first(lambda: save_once(model, folder))
        return model, curve

    def sets(self, split: str, config: Config) -> SimilarSets:
        """The train split's sets follow ``similar``; the others, ``evaluation.similar``."""
        settings = config.similar if split == "train" else config.evaluation.similar
        pool = self.data.dataset.split(split)
        if split == "val" and settings.file and not covers(settings.file, pool):
            settings = settings.model_copy(update={"file": ""})  # published ones are of test only
        if settings.file:
            return build_sets(pool, settings, self.data)
        key = digest(
            self.data.listener_key(config.seed), settings.model_dump(exclude_defaults=True)
        )
        path = self.work / f"similar-{split}-{key}.json"
        stored = None
        with suppress(DataError):  # not made yet, or damaged
            stored = SimilarSets.load(path)
        if all(distributed.all_gather([stored is not None])) and stored:
            return stored
        sets = build_sets(pool, settings, self.data)
        distributed.on_first(lambda: sets.save(path))
        return sets

    def named(self, system: str) -> str:
        """The first seed keeps the plain name, so that more seeds can follow any run."""
        return f"{system}-seed-{self.data.config.seed + self.repeat}" if self.repeat else system

    def _checkpoint(self, config: Config, stage: str) -> Path:
        """Named by what decides it, so that models which differ only later share a stage."""
        more = {k: v for k, v in [("repeat", self.repeat), ("sets", self.sets_digest)] if v}
        key = digest(self.data.fingerprint, settings_through(config, stage) | more)
        return self.work / f"{stage}-{key}.safetensors"

    def _untrained(self, config: Config) -> TrainedModel:
        features, corpus = self.data.features_of("train"), self.data.corpus
        plan = Blueprint(config, corpus.vocabulary, features.encoder, features.device)
        tokens = chain.from_iterable(map(corpus.tokens, range(len(corpus.sentences))))
        with seeded(config.seed + self.repeat, "weights"):
            captioner = CAPTIONERS[config.model.kind].untrained(plan, features.sample(), tokens)
        listener = self.data.listener() if captioner.keeps_a_listener else None
        return TrainedModel(captioner, corpus.vocabulary, features.encoder, config, listener)

    def _validate(self, model: TrainedModel, similar: SimilarSets) -> dict[str, float]:
        captions = best_captions(model, self.data.features_of("val"))
        references = self.data.dataset.split("val").references
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", TellapartWarning)  # early epochs babble
            scores = score_systems(references, captions, ScoreOptions(similar, metrics="ciderbtw"))
        return dict(scores.systems[0].scores)


def _check_words(model: TrainedModel, path: Path, validate: Callable[[], dict[str, float]]) -> None:
    """With other words than it was trained on, a checkpoint would not score as it did."""
    state = distributed.first_then_others(lambda: Checkpoint.load(path))
    if not state.step:
        return
    weights = state.best_weights or state.weights
    if all(own.shape == weights[name].shape for name, own in model.captioner.weights().items()):
        model.captioner.load_weights(weights)
        if not state.curve or abs(validate()["cider"] - state.best_score) <= SAME_CIDER:
            return
    raise OutputError(
        f"{path} was trained on other words than today's tokenizer finds in the captions. Finish "
        "the job with tellapart 0.1.0, or use another --out; the features stay cached."
    )


def _joined(earlier: Curve, stage: Curve) -> Curve:
    before = {key: earlier[-1][key] if earlier else 0 for key in ("step", "seconds")}
    return earlier + [row | {key: row[key] + before[key] for key in before} for row in stage]


def _warn_of_collapse(title: str, earlier: Curve, stage: Curve) -> None:
    before, after = (max((row["cider"] for row in rows), default=0) for rows in (earlier, stage))
    if before - after > max(COLLAPSE_POINTS, COLLAPSE_SHARE * before):
        warn(
            f"{title}: validation CIDEr fell from {before:.1f} to {after:.1f}, so this stage "
            "ruined the model. Lower its learning rate, or a reward's weight, such as csgd.r_cs."
        )
