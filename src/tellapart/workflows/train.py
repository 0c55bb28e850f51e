"""`tellapart train`: one captioner, through the stages of its recipe."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tellapart import progress
from tellapart.captioners.base import Sizes
from tellapart.captioners.catalogue import build_adapted, build_captioner
from tellapart.captioners.folder import TrainedModel
from tellapart.captioners.recurrent import Recurrent
from tellapart.compute import processes
from tellapart.compute.devices import choose_device, training_precision
from tellapart.config.effects import idle_settings, settings_through
from tellapart.config.recipe import Recipe
from tellapart.config.schema import Config, SimilarConfig
from tellapart.decoding.captions import best_captions
from tellapart.errors import DataError, TellapartWarning, warn
from tellapart.similar import SimilarSets
from tellapart.storage import StrPath
from tellapart.training.losses import Losses
from tellapart.training.materials import Materials, digest
from tellapart.training.randomness import seeded
from tellapart.training.trainer import Stage
from tellapart.workflows.output_folder import claimed, started_or_resumed, write_dataset
from tellapart.workflows.prepare import check_model, prepare, read_captioned
from tellapart.workflows.score import score
from tellapart.workflows.similar import build_sets

Curve = list[dict[str, Any]]

# A fall in validation CIDEr. Noise, or a trade for distinctiveness, costs far less.
COLLAPSE_POINTS, COLLAPSE_SHARE = 15, 0.25


def train(
    data: StrPath,
    out: StrPath,
    *,
    preset: str | None = None,
    config: StrPath | None = None,
    settings: Mapping[str, object] | None = None,
    images: StrPath | None = None,
    device: str = "auto",
) -> Path:
    """Train one captioner into the model folder ``out``. Called again, it goes on."""
    with opened_job(data, Path(out), Recipe.load(preset, config, settings), images, device) as job:
        model, _ = job.train("model", job.materials.config)
        processes.on_first(lambda: model.save(Path(out)))
    return Path(out)


@contextmanager
def opened_job(
    data: StrPath, out: Path, recipe: Recipe, images: StrPath | None, device: str
) -> Iterator["Job"]:
    where = choose_device(device)
    check_model(recipe.config())
    dataset = read_captioned(data, images, recipe.config())
    with claimed(out) as work:
        prepared = prepare(dataset, recipe, where)
        materials = processes.first_then_others(lambda: started_or_resumed(work, recipe, prepared))
        corpus = materials.corpus
        progress.note(
            f"Training on {len(corpus.captions):,} images with {len(corpus.sentences):,} captions "
            f"and {len(corpus.vocabulary.words):,} words, on {where}."
        )
        for message in idle_settings(materials.config, len(corpus.captions), len(corpus.sentences)):
            warn(message)
        processes.on_first(lambda: write_dataset(out, materials.dataset))
        job = Job(materials, work)
        if materials.config.similar != SimilarConfig():
            job.sets("train", materials.config)  # a wrong name should not cost a training run
        yield job


@dataclass(frozen=True)
class Job:
    """Trains models on shared materials. Each finished piece is a file in ``work``."""

    materials: Materials
    work: Path

    def train(
        self, name: str, config: Config, until: str | None = None
    ) -> tuple[TrainedModel, Curve]:
        """The model after the stage ``until``, by default the last, and its training curve."""
        features = self.materials.features_of("train")
        model = self._untrained(config)
        ids = list(features.keys)
        corpus = self.materials.corpus_for(model.codec)
        losses = Losses(
            config, self.materials, corpus, lambda: self.sets("train", config).rows(ids)
        )
        validate = partial(self._validate, model, self.sets("val", config))
        curve: Curve = []
        for stage, schedule in config.active_stages.items():
            # Named by what decides it, so that models which differ only later share a stage.
            key = digest(self.materials.fingerprint, settings_through(config, stage))
            rows = Stage(
                name=stage,
                title=f"{name}, {stage}",
                config=schedule,
                seed=config.seed,
                precision=training_precision(config, features.device),
                model=model.captioner,
                features=features,
                objectives=partial(losses.of_stage, schedule),
                validate=validate,
                path=self.work / f"{stage}-{key}.safetensors",
            ).run()
            _warn_of_collapse(f"{name}, {stage}", curve, rows)
            before = {key: curve[-1][key] if curve else 0 for key in ("step", "seconds")}
            curve += [
                row | {key: row[key] + sofar for key, sofar in before.items()} for row in rows
            ]
            if stage == until:
                break
        return model, curve

    def sets(self, split: str, config: Config) -> SimilarSets:
        """The train split's sets follow ``similar``; the others, ``evaluation.similar``."""
        settings = config.similar if split == "train" else config.evaluation.similar
        pool = self.materials.dataset.split(split)
        if settings.file:
            return build_sets(pool, settings, self.materials)
        key = digest(
            self.materials.listener_key(config.seed), settings.model_dump(exclude_defaults=True)
        )
        path = self.work / f"similar-{split}-{key}.json"

        def stored() -> SimilarSets:
            try:
                return SimilarSets.load(path)
            except DataError:  # not made yet, or damaged
                sets = build_sets(pool, settings, self.materials)
                sets.save(path)
                return sets

        return processes.first_then_others(stored)

    def _untrained(self, config: Config) -> TrainedModel:
        features, corpus = self.materials.features_of("train"), self.materials.corpus
        vocabulary = corpus.vocabulary
        if config.model.kind == "pretrained":
            with seeded(config.seed, "weights"):
                adapted = build_adapted(config, features.encoder, features.device)
            return TrainedModel(adapted, vocabulary, features.encoder, config)
        sample = features.sample()
        sizes = Sizes(len(vocabulary), sample.pooled.shape[-1], sample.regions.shape[-1])
        with seeded(config.seed, "weights"):
            captioner = build_captioner(config.model, sizes).to(features.device)
        captioner.fit_feature_scale(sample)
        if isinstance(captioner, Recurrent):
            captions = range(len(corpus.sentences))
            captioner.fit_word_frequencies([t for c in captions for t in corpus.tokens(c)])
        return TrainedModel(captioner, vocabulary, features.encoder, config, self.materials.vsepp)

    def _validate(self, model: TrainedModel, similar: SimilarSets) -> dict[str, float]:
        captions = best_captions(model, self.materials.features_of("val"))
        references = self.materials.dataset.split("val").references
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", TellapartWarning)  # early epochs babble
            scores = score(references, captions, similar=similar, metrics=["cider", "ciderbtw"])
        return dict(scores.systems[0].scores)


def _warn_of_collapse(title: str, earlier: Curve, stage: Curve) -> None:
    before, after = (max((row["cider"] for row in rows), default=0) for rows in (earlier, stage))
    if before - after > max(COLLAPSE_POINTS, COLLAPSE_SHARE * before):
        warn(
            f"{title}: validation CIDEr fell from {before:.1f} to {after:.1f}, so this stage "
            "ruined the model. Lower its learning rate, or a reward's weight, such as csgd.r_cs."
        )
