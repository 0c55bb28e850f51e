"""What differs between families of vision-language models. docs/captioning.md lists them."""

from enum import Enum, auto
from typing import Any, NamedTuple

from tellapart.core.errors import ModelError
from tellapart.models.pretrained.hub import ModelRef


class Prompting(Enum):
    """What a prompt is to a model with no chat template."""

    TASK = auto()  # the caption is the reply to it
    OPENING = auto()  # the caption's first words
    DECODER_OPENING = auto()  # likewise, where the encoder takes no text


class Captioning(NamedTuple):
    """A family that was taught a few fixed prompts, and cannot be asked in free words."""

    prompting: Prompting
    usual: str = ""
    detailed: str = ""


CAPTIONING_FAMILIES = {
    "blip": Captioning(Prompting.OPENING),
    "blip-2": Captioning(Prompting.TASK),
    "florence2": Captioning(Prompting.TASK, "<CAPTION>", "<MORE_DETAILED_CAPTION>"),
    "git": Captioning(Prompting.OPENING),
    "instructblip": Captioning(
        Prompting.TASK, "A short image description:", "Describe this image in detail."
    ),
    "paligemma": Captioning(Prompting.TASK, "caption en", "describe en"),
    "pix2struct": Captioning(Prompting.DECODER_OPENING),
    "vision-encoder-decoder": Captioning(Prompting.DECODER_OPENING),
}
_OTHER_PROCESSORS = {
    # It names no processor, and AutoProcessor would give only its tokenizer.
    "vision-encoder-decoder": "VisionTextDualEncoderProcessor",
    # Its own adds only video to this one, and needs torchvision and num2words for that.
    "smolvlm": "Idefics3Processor",
}


def family_of(source: ModelRef) -> str:
    return str(source.read_json("config.json").get("model_type"))


def check_writes_captions(source: ModelRef) -> None:
    """Refuse what its config.json rules out, before any weights are downloaded."""
    description, family = source.read_json("config.json"), family_of(source)
    is_known = source.writes_text()
    parts = {description.get(part, {}).get("model_type") for part in ("encoder", "decoder")}
    mend = "Leave --model out to use the default."
    if "auto_map" in description and (family == "florence2" or not is_known):
        cause = "it needs its own code, which is never run"
        mend = "Use a conversion for transformers, such as florence-community's of Florence-2."
    elif not is_known:
        cause = "to transformers it is no image-text-to-text model"
    elif parts & {"trocr", "donut-swin"}:
        cause = "it only transcribes text"
    elif "BlipForQuestionAnswering" in (description.get("architectures") or ()):
        cause = "it only answers questions, in a word or two"
    else:
        return
    raise ModelError(f"{source.name} ({family}) cannot write captions: {cause}. {mend}")


def load_processor(source: ModelRef) -> Any:
    description, preprocessing = source.read_json("config.json"), source.image_preprocessing()
    options: dict[str, Any] = {}
    if "do_image_splitting" in preprocessing:  # tiles would cost up to 17 times as much
        options["do_image_splitting"] = False
        if "max_image_size" in preprocessing:
            options["size"] = preprocessing["max_image_size"]
    if "qformer_config" in description:  # older processors lack it, and leave the image out
        options["num_query_tokens"] = description["num_query_tokens"]
    with source.loading():
        kind = _processor_class(family_of(source))
    return source.load(kind, **options)


def _processor_class(family: str) -> str | type:
    import transformers
    from transformers.models.auto.processing_auto import PROCESSOR_MAPPING_NAMES

    if family in _OTHER_PROCESSORS:
        return _OTHER_PROCESSORS[family]
    if transformers.utils.is_torchvision_available() or family not in PROCESSOR_MAPPING_NAMES:
        return "AutoProcessor"
    own = getattr(transformers, PROCESSOR_MAPPING_NAMES[family])
    if "video_processor" not in (parts := own.get_attributes()):
        return "AutoProcessor"
    # Of Qwen-VL's processor and its like, only the part for video needs torchvision.
    for_stills = [part for part in parts if part != "video_processor"]
    return type(own.__name__, (own,), {"get_attributes": staticmethod(lambda: for_stills)})
