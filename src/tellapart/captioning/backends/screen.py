"""Tells a description from a greeting, a refusal or noise, by the listener's vector for it."""

import threading
from functools import lru_cache

import torch

from tellapart.captioning.folder import Folder
from tellapart.core import progress
from tellapart.text.sentences import sentences

# A ridge regression is fitted to these. No reply is matched against their words.
DESCRIPTIONS = """A woman walks her dog in a park. Two trucks parked outside a warehouse. Bicycle.
A bowl of soup and a spoon on a wooden table. Black leather boots with a side zip. Man. Purple.
Snowy mountains at sunset. The image shows a child holding a kite. A bar chart of sales by month.
Lamp, sofa, window. The walls are pale and the floor is tiled. A sign that says "Closed".
A green circle on a white background. A screenshot of a settings menu. It is a bright, sunny day.
Ein Mann sitzt auf einer Bank. Un chat noir dort sur le lit. Una casa blanca junto al mar.
Собака бежит по пляжу. 公園を歩く女性。 एक लड़का घास पर बैठा है।"""
OTHERS = """Sure, here you go! Hello! How can I help you today? Here is a description of the image.
Caption. Option 2 (detailed). I am sorry, I cannot do that. Yes. This violates the content policy.
As a language model, I am unable to view pictures. No image was attached, so please upload it again.
Let me know if you would like another version. An error occurred while processing the request.
Xq zzt ## 4 of of , , vrk. Ing tion }] _the and 0 0 0 plu ess. The the the the the the. Na klar!
Tut mir leid, dabei kann ich nicht helfen. Bien sûr, voici la traduction. Lo siento, no puedo.
К сожалению, это невозможно. すみません、それはできません。 对不起，我不能这样做。"""
RIDGE = 0.1
LEAST_ACCURACY = 0.85  # of a listener on those examples, each left out in turn
OTHER_SCRIPTS = -0.35  # the bar for them, in place of 0: SigLIP reads them poorly
CLEAR_LEAD, NEARLY_AS_FITTING = 0.05, 0.025  # cosines


class Screen:
    """Truth is not judged here: a description passes, whatever its picture shows."""

    def __init__(self, folder: Folder) -> None:
        self._look_alikes, good, bad = folder.look_alikes, *map(sentences, (DESCRIPTIONS, OTHERS))
        vectors = folder.listener.embed_captions(good + bad).cpu()
        labels = torch.tensor([1.0] * len(good) + [-1.0] * len(bad))
        inverse = torch.linalg.inv(vectors @ vectors.T + 1 + RIDGE * torch.eye(len(labels)))
        weights = inverse @ labels
        self._direction, self._bias = weights @ vectors, weights.sum()
        self._others = vectors[len(good) :]
        left_out = labels - weights / inverse.diagonal()
        self._can_tell = bool((left_out * labels > 0).float().mean() >= LEAST_ACCURACY)
        if not self._can_tell:
            progress.note("This listener cannot tell a description from a refusal, so all pass.")
        self._vector = lru_cache(1024)(lambda text: folder.listener.embed_now([text])[0])
        self._one_at_a_time = threading.Lock()

    def describes(self, image: str, text: str) -> bool:
        """Any words also pass if they clearly fit the picture, as those that it shows do."""
        if not self._can_tell:
            return True
        vector, picture = self._vectors(image, text)
        lead = vector @ picture - (self._others @ picture).max()
        bar = OTHER_SCRIPTS if len(text) > 2 * sum(map(str.isascii, text)) else 0
        return bool(vector @ self._direction + self._bias > bar or lead > CLEAR_LEAD)

    def of_the_whole(self, image: str, texts: list[str]) -> list[str]:
        """Asked for versions, a small model goes on to details, which are true and say little."""
        if len(texts) == 1 or not self._can_tell:
            return texts
        fits = {text: float(torch.dot(*self._vectors(image, text))) for text in texts}
        least = max(fits.values()) - NEARLY_AS_FITTING
        return [text for text in fits if text == texts[0] or fits[text] >= least]

    def _vectors(self, image: str, text: str) -> tuple[torch.Tensor, torch.Tensor]:
        with self._one_at_a_time:
            return self._vector(text), self._look_alikes.vectors_of([image])[0].cpu()
