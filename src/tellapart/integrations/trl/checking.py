"""The checks of `caption`, on pictures that are in memory, by a model that stays loaded."""

from collections.abc import Mapping

from PIL import Image

from tellapart.captioning.backends.generating import GeneratingModel
from tellapart.captioning.backends.prefix_cached import PrefixCachedModel
from tellapart.captioning.backends.replies import Replies
from tellapart.captioning.backends.vision import LiveTower
from tellapart.captioning.checks import Checker, thresholds_for
from tellapart.core.errors import ModelError
from tellapart.models.devices import choose_device
from tellapart.models.pretrained.families import check_writes_captions
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.language import VisionLanguageModel

Pictures = Mapping[str, Image.Image]  # by a hash of their pixels


class CheckingModel:
    def __init__(self, name: str, device: str) -> None:
        source = ModelRef.find(name)
        check_writes_captions(source)
        self.pretrained = VisionLanguageModel(source, choose_device(device))
        self._thresholds = thresholds_for(source.name)
        self._reads_once = self.pretrained.answers_in_batches
        if not (self._reads_once or GeneratingModel(self.pretrained, {}, {}).follows_prompts):
            raise ModelError(
                f"{name} answers no questions, so it cannot check claims. Use a chat model."
            )

    def checker(self, pictures: Pictures) -> Checker:
        keys = {key: key for key in pictures}
        model = (
            PrefixCachedModel(self.pretrained, LiveTower(self.pretrained, pictures), keys)
            if self._reads_once
            else GeneratingModel(self.pretrained, pictures, keys)
        )
        # Unnamed, so nothing is stored: a policy seldom makes the same claims twice.
        return Checker(Replies(model, None, keys), self._thresholds)
