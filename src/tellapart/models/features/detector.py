"""A transformers detection model, which says where an image's regions are."""

from typing import Any

import torch
from PIL import Image

from tellapart.core.errors import ModelError
from tellapart.models.pretrained.hub import ModelRef

LEAST_SCORE, MOST_REGIONS = 0.2, 36  # after the bottom-up features of Anderson et al. 2018
LONGEST_SHAPE = 8  # a narrower image is stretched, or it would be resized to no pixels

Box = tuple[int, int, int, int]  # left, top, right and bottom, in pixels

# DETR is published with timm's ResNet. timm needs torchvision, and transformers has the same net.
_RESNET_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}
_LAYERS = {"conv": "convolution", "bn": "normalization"}
_FROM_TIMM = {
    **{rf"model\.{old}1\.": f"model.embedder.embedder.{new}." for old, new in _LAYERS.items()},
    **{rf"model\.layer{n + 1}\.": f"model.encoder.stages.{n}.layers." for n in range(4)},
    **{rf"\.{a}{n + 1}\.": f".layer.{n}.{b}." for a, b in _LAYERS.items() for n in range(3)},
    **{rf"\.downsample\.{n}\.": f".shortcut.{new}." for n, new in enumerate(_LAYERS.values())},
}


def find_detector(name: str) -> ModelRef:
    from transformers.models.auto import modeling_auto

    source = ModelRef.find(name)
    kind = source.read_json("config.json").get("model_type")
    if kind not in modeling_auto.MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES:
        raise ModelError(f"{name} detects no objects. Use a model such as facebook/detr-resnet-50.")
    return source


class Detector:
    def __init__(self, source: ModelRef, device: torch.device) -> None:
        self._source = source
        model = source.load_model("AutoModelForObjectDetection", **_without_timm(source))
        self._model = model.to(device)
        self._processor = source.load("AutoImageProcessor", backend="pil")

    @torch.inference_mode()
    def boxes(self, image: Image.Image) -> list[Box]:
        """The whole image, and then each object, the surest first."""
        least = max(image.size) // LONGEST_SHAPE
        seen = image.resize((max(image.width, least), max(image.height, least)))
        with self._source.running():
            options = {"return_tensors": "pt", "input_data_format": "channels_first"}
            output = self._model(**self._processor([seen], **options).to(self._model.device))
            [found] = self._processor.post_process_object_detection(output, threshold=LEAST_SCORE)
        shares = found["boxes"][found["scores"].argsort(descending=True, stable=True)]
        corners = shares.cpu().clamp(0, 1) * torch.tensor(image.size * 2)
        boxes = [(0, 0, *image.size), *map(tuple, corners.round().int().tolist())]
        return [b for b in dict.fromkeys(boxes) if b[0] < b[2] and b[1] < b[3]][:MOST_REGIONS]


def _without_timm(source: ModelRef) -> dict[str, Any]:
    """The options that load timm's ResNet into transformers' own. None for other backbones."""
    from transformers import ResNetConfig

    config = source.load("AutoConfig")
    depths = _RESNET_DEPTHS.get(getattr(getattr(config, "backbone_config", None), "backbone", ""))
    if not depths or getattr(config, "dilation", False):
        return {}
    stages = list(config.backbone_config.out_indices)
    config.backbone_config = ResNetConfig(depths=depths, out_indices=stages)
    return {"config": config, "key_mapping": _FROM_TIMM}
