"""Which settings act in which stage: for sharing finished stages, and for warning of idle ones."""

import math
from collections.abc import Iterator

from tellapart.core.config.recipe import Settings, flattened
from tellapart.core.config.schema import Config, DecodingConfig, FeaturesConfig

CROSS_ENTROPY_ONLY = ("dcr.long_tail", "dcr.alpha_ns", "dcr.negative")
REWARD_ONLY = ("dcr.alpha_r", "csgd.", "rewards.")
RERANKING = tuple(f"decoding.{key}" for key in DecodingConfig.model_fields if key != "beam")
NOT_TRAINING = ("evaluation.judge", "evaluation.metrics", "fit_to_data", *RERANKING)


def settings_through(config: Config, last_stage: str) -> Settings:
    """All that decides the model at the end of this stage, where it differs from the defaults."""
    names = list(config.active_stages)
    names = names[: names.index(last_stage) + 1]
    ignored = (*NOT_TRAINING, "stages.", *_idle_prefixes(config, names))
    changed = flattened(config.model_dump(exclude_defaults=True))
    stages = [[name, config.stages[name].model_dump(exclude_defaults=True)] for name in names]
    return {k: v for k, v in changed.items() if not k.startswith(ignored)} | {"stages": stages}


def idle_settings(config: Config, images: int, captions: int) -> Iterator[str]:
    """A sentence for each setting that would do nothing, or harm, on this training split."""
    idle = _idle_prefixes(config, list(config.active_stages))
    for key in flattened(config.model_dump(exclude_defaults=True)):
        if key.startswith(idle):
            needs = "above 0" if key.startswith(CROSS_ENTROPY_ONLY) else "below 1"
            yield f"{key} does nothing: it acts only in a stage with alpha_l {needs}."
    if config.dcr.alpha_w and captions == images:
        yield "dcr.alpha_w does nothing: with one caption an image, all weights are the same."
    if config.csgd.r_cs and math.log(images) < config.csgd.phrase_threshold:
        yield (
            f"csgd.r_cs does next to nothing: with {images} training images, no n-gram that "
            "occurs once reaches csgd.phrase_threshold."
        )
    if config.csgd.r_cs and config.csgd.repeats and config.csgd.credit == "word":
        yield (
            "Read literally, csgd.r_cs teaches a model to repeat rare words. The -cs presets set "
            'csgd.r_cs = 0.1, phrase_threshold = 3, repeats = false and credit = "to_go".'
        )
    if config.features.detector and config.features.grid != FeaturesConfig().grid:
        yield "features.grid does nothing: the regions come from features.detector."
    for name, stage in config.active_stages.items():
        if config.csgd.r_b and stage.alpha_l < 1 and stage.images_per_step == 1:
            yield f"csgd.r_b does nothing in stage {name}: a batch of one image has no other."


def _idle_prefixes(config: Config, stages: list[str]) -> tuple[str, ...]:
    shares = [config.stages[name].alpha_l for name in stages]
    return (CROSS_ENTROPY_ONLY if max(shares) == 0 else ()) + (
        REWARD_ONLY if min(shares) == 1 else ()
    )
