"""A world in which a picture is a set of words, with a model and a listener that read them."""

import hashlib

import torch
from torch.nn import functional

from tellapart.captioning.backends.replies import Replies
from tellapart.captioning.checks import CALIBRATED, Checker
from tellapart.captioning.claims import content_words
from tellapart.captioning.drafts import Drafter
from tellapart.captioning.look_alikes import LookAlikes
from tellapart.captioning.prompted import PromptedCaptioner
from tellapart.captioning.styles import LONG, STYLES


def vector(text):
    vector = torch.zeros(512)
    for word in content_words(text):
        vector[int(hashlib.sha256(word.encode()).hexdigest(), 16) % 512] += 1
    return vector


class Listener:
    clear_margin = 0.01

    def embed_captions(self, captions):
        return functional.normalize(torch.stack([vector(text) for text in captions]))


class World:
    """Each image is what it truly shows, then its plain draft, and then what else is said of it."""

    follows_prompts = True

    def __init__(self, **images):
        self.shows = {image: own[0] for image, own in images.items()}
        self.says = {image: own[1:] for image, own in images.items()}
        self.asked, self.odds, self.samples = [], {}, {}

    def write(self, requests):
        self.asked += requests
        yield {request: self._reply(request) for request in requests}

    def _reply(self, request):
        says = self.says[request.image]
        if LONG in request.prompt:
            return says[-1]
        if request.draw > 1:
            return self.samples.get(request.image, says[0])
        fitting = (text for text in says if text.startswith(request.opening))
        return next(fitting, request.opening + ".")

    def answer(self, questions):
        self.asked += questions
        yield {question: self._odds(question) for question in questions}

    def _odds(self, question):
        words = content_words(question.text) - {"true", "pair", "text"}
        is_true = words <= content_words(self.shows[question.image])
        return self.odds.get(question, 6.0 if is_true else -6.0)

    @property
    def replies(self):
        keys = {i: hashlib.sha256(f"{i} {s}".encode()).hexdigest() for i, s in self.shows.items()}
        return Replies(self, "scripted", keys)

    @property
    def look_alikes(self):
        # A name's own direction keeps images that show the same from being copies.
        vectors = [vector(shows) + vector(f"{image}x") / 10 for image, shows in self.shows.items()]
        return LookAlikes(list(self.shows), functional.normalize(torch.stack(vectors)))

    def checker(self, known=None):
        return Checker(self.replies, CALIBRATED, known or {})

    def captions(self, style="sentence", distinct=0.5, known=None, given=None, max_words=None):
        style = STYLES[style]
        max_words = max_words or style.max_words
        drafter = Drafter(self.replies, style.prompts, style.draft_words(max_words), known or {})
        parts = drafter, self.checker(known), Listener(), self.look_alikes, style, max_words
        return PromptedCaptioner(*parts).captions(distinct, given or {})
