"""A world in which a picture is a set of words, with a model and a listener that read them."""

import hashlib

import torch
from torch.nn import functional

from tellapart.captioning.backends.replies import Replies
from tellapart.captioning.candidates import Writer
from tellapart.captioning.checks import Checker
from tellapart.captioning.judging import Judge
from tellapart.captioning.pipeline import Pipeline
from tellapart.captioning.styles import ASPECTS, STYLES
from tellapart.models.listeners.look_alikes import LookAlikes
from tellapart.text.sentences import content_words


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
    """Each image is what it truly shows, then its plain caption, and then its other candidates."""

    answers = True

    def __init__(self, lot=8, **images):
        self.shows = {image: own[0] for image, own in images.items()}
        self.says = {image: list(own[1:]) for image, own in images.items()}
        self.asked, self.odds, self.long = [], {}, {}
        keys = {i: hashlib.sha256(f"{i} {s}".encode()).hexdigest() for i, s in self.shows.items()}
        self.replies = Replies(self, None, keys, lot)

    def write(self, requests):
        self.asked += requests
        yield {
            one: self.says[one.image] if one.one_sentence else [self.long[one.image]]
            for one in requests
            if one.prompt not in ASPECTS
        }

    def answer(self, questions):
        self.asked += questions
        yield {question: self._odds(question) for question in questions}

    def _odds(self, question):
        said = question.text.removeprefix("Does this photo show ").rstrip("?")
        is_true = content_words(said) <= content_words(self.shows[question.image])
        return self.odds.get(said, 6.0 if is_true else -6.0)

    def judge(self, known=None, checked=True):
        # A name's own direction keeps images that show the same from being copies.
        vectors = [vector(shows) + vector(f"{image}x") / 10 for image, shows in self.shows.items()]
        look_alikes = LookAlikes(list(self.shows), functional.normalize(torch.stack(vectors)))
        checker = Checker(self.replies, self.replies, known or {}) if checked else None
        return Judge(Listener(), look_alikes, checker)

    def captions(self, style="sentence", distinct=0.5, known=None, given=None, on_lot=len, **most):
        style = STYLES[style]
        limits = most.get("words", style.max_words), most.get("characters")
        writer = Writer(self.replies, style, *limits, known or {}, distinct > 0)
        pipeline = Pipeline(writer, self.judge(known, distinct > 0), distinct)
        return pipeline.captions(given or {}, on_lot)
