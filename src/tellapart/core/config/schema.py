"""Every setting of a training run. The defaults here switch both papers' methods off."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from tellapart.core.config import SIGLIP

Count = Annotated[int, Field(ge=1)]
Weight = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0)]

OTHER_SIMILARITIES = ("clip", "cider", "image", "random")
# A baseline keeps these settings. Any other, also one that is added later, may aim at distinctness.
SHARED_WITH_THE_BASELINE = (
    "seed",
    "fit_to_data",
    "precision",
    "features",
    "text",
    "listener",
    "similar",
    "model",
    "stages",
    "evaluation",
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class FeaturesConfig(Section):
    encoder: str = SIGLIP
    grid: Annotated[int, Field(ge=1, le=32)] = 4
    detector: str = ""
    file: str = ""

    @model_validator(mode="after")
    def _regions_have_one_source(self) -> Self:
        if self.detector and self.file:
            raise ValueError("detector and file both give regions; set one")
        return self


class TextConfig(Section):
    min_count: Count = 6
    max_words: Annotated[int, Field(ge=2, le=256)] = 16


class ListenerConfig(Section):
    kind: str = "vsepp"
    reader: Literal["gru", "bag"] = "gru"
    loss: Literal["hinge", "softmax"] = "hinge"
    word_width: Count = 300
    width: Count = 1024
    margin: Rate = 0.2
    epochs: Count = 15
    captions_per_step: Annotated[int, Field(ge=2)] = 128
    learning_rate: Rate = 2e-4
    options: dict[str, JsonValue] = {}  # for an extension


class SimilarConfig(Section):
    by: str = "vsepp"  # a listener, or one of OTHER_SIMILARITIES
    k: Count = 5
    clip: str = SIGLIP
    file: str = ""


class ModelConfig(Section):
    kind: str = "transformer"
    width: Count = 512
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    layers: Count = 6
    encoder_layers: Annotated[int, Field(ge=0)] = 6
    heads: Count = 8
    feed_forward: Count = 2048
    attention_width: Count = 512
    tied_words: bool = False
    lora_rank: Count = 8
    prompt: str = "Describe this photo in one sentence."  # not PROMPT: that one may change
    options: dict[str, JsonValue] = {}  # for an extension

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        if self.kind == "transformer" and self.width % self.heads:
            raise ValueError(f"width {self.width} must be a multiple of heads {self.heads}")
        return self


class DcrConfig(Section):
    lambda_w: Rate = 1.0
    alpha_w: Weight = 0.0
    weigh_against: Literal["similar", "own"] = "similar"
    long_tail: Weight = 0.0
    long_tail_start: Annotated[float, Field(ge=0, lt=1)] = 0.527
    alpha_ns: Weight = 0.0
    negative_form: Literal["floor", "unlikelihood"] = "floor"
    negative_floor: Annotated[float, Field(lt=0)] = -5.0
    negatives_per_image: Count = 2
    alpha_r: Weight = 0.0

    @model_validator(mode="after")
    def _weights_stay_positive(self) -> Self:
        if self.alpha_w > self.lambda_w:
            raise ValueError("lambda_w must reach alpha_w, or captions get a negative weight")
        return self


class CsgdConfig(Section):
    r_cs: Weight = 0.0
    phrase_threshold: Weight = 5.0
    word_threshold: Weight = 1.0
    repeats: bool = True
    credit: Literal["word", "to_go", "caption"] = "word"
    r_h: Weight = 0.0
    r_b: Weight = 0.0
    margin: Rate = 0.2


class RewardConfig(Section):
    weight: Weight = 1.0
    options: dict[str, JsonValue] = {}


class StageConfig(Section):
    alpha_l: Fraction = 1.0
    epochs: Annotated[int, Field(ge=0)] = 30
    steps_per_epoch: Annotated[int, Field(ge=0)] = 0  # a limit, for a trial; 0 for none
    images_per_step: Count = 10
    captions_per_image: Count = 5
    learning_rate: Rate = 5e-4
    warmup: Fraction = 0.0
    decay: Literal["none", "stepwise", "linear"] = "none"
    weight_decay: Weight = 0.0
    gradient_clip: Rate = 0.1
    baseline: Literal["greedy", "others", "second"] = "greedy"

    @model_validator(mode="after")
    def _others_exist(self) -> Self:
        if self.baseline == "others" and self.captions_per_image < 2:
            raise ValueError('the baseline "others" needs captions_per_image of 2 or more')
        return self


class DecodingConfig(Section):
    beam: Annotated[int, Field(ge=1, le=100)] = 3
    distinct: Weight = 0.0
    wide_beam: Annotated[int, Field(ge=0, le=100)] = 0
    contrast: bool = True
    rivals: Literal["look_alikes", "all"] = "look_alikes"
    drop_stutters: bool = False
    guide: Weight = 0.0
    rank_cost: Weight = 0.0


class EvaluationConfig(Section):
    judge: str = SIGLIP
    metrics: list[str] = []  # that `run` reports beside its own
    similar: SimilarConfig = SimilarConfig()


class Config(Section):
    seed: Annotated[int, Field(ge=0)] = 0
    fit_to_data: bool = False
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    features: FeaturesConfig = FeaturesConfig()
    text: TextConfig = TextConfig()
    listener: ListenerConfig = ListenerConfig()
    similar: SimilarConfig = SimilarConfig()
    model: ModelConfig = ModelConfig()
    dcr: DcrConfig = DcrConfig()
    csgd: CsgdConfig = CsgdConfig()
    rewards: dict[str, RewardConfig] = {}  # of extensions
    stages: dict[Annotated[str, Field(pattern=r"^[a-z0-9_]+$")], StageConfig] = {}
    decoding: DecodingConfig = DecodingConfig()
    evaluation: EvaluationConfig = EvaluationConfig()

    @model_validator(mode="after")
    def _something_is_trained(self) -> Self:
        if not self.active_stages:
            raise ValueError("no stage has any epochs")
        return self

    @model_validator(mode="after")
    def _a_pretrained_model_keeps_its_size(self) -> Self:
        has_listener = self.decoding.distinct or self.decoding.guide
        if self.model.kind == "pretrained" and (self.fit_to_data or has_listener):
            raise ValueError(
                "fit_to_data and decoding.distinct do not apply to a pretrained model, nor does "
                "decoding.guide"
            )
        return self

    @property
    def active_stages(self) -> dict[str, StageConfig]:
        return {name: stage for name, stage in self.stages.items() if stage.epochs}

    @property
    def reward_weights(self) -> dict[str, float]:
        """The rewards that act, by their registered names."""
        weights = {
            "cider": 1.0,
            "content_sensitive": self.csgd.r_cs,
            "global_discriminative": float(bool(self.csgd.r_h or self.csgd.r_b)),
        } | {name: reward.weight for name, reward in self.rewards.items()}
        return {name: weight for name, weight in weights.items() if weight}

    def as_baseline(self) -> "Config":
        """The same model and schedule, with nothing that aims at distinctiveness."""
        shared = {name: getattr(self, name) for name in SHARED_WITH_THE_BASELINE}
        return Config(**shared, decoding=DecodingConfig(beam=self.decoding.beam))
