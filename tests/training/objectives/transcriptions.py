"""The papers' equations, written slowly and plainly."""

import math
from collections import Counter

END = "</s>"


def ngrams(words, order):
    return Counter(tuple(words[i : i + order]) for i in range(len(words) - order + 1))


class PlainCider:
    """On references that each end with the end word, as rewards have them."""

    def __init__(self, captions):
        self.references = [[[*sentence, END] for sentence in own] for own in captions]
        self.frequency = Counter(
            gram
            for own in self.references
            for gram in {g for s in own for n in range(1, 5) for g in ngrams(s, n)}
        )

    def vector(self, words, order):
        images = len(self.references)
        return {
            gram: count * math.log(images / max(1, self.frequency[gram]))
            for gram, count in ngrams(words, order).items()
        }

    def terms(self, candidate, reference):
        """Each n-gram's term, with the factor 10 and the length penalty."""
        difference = sum(ngrams(candidate, 2).values()) - sum(ngrams(reference, 2).values())
        scale, terms = 10 * math.exp(-(difference**2) / 72), {}
        for order in range(1, 5):
            c, r = self.vector(candidate, order), self.vector(reference, order)
            norms = math.hypot(*c.values()) * math.hypot(*r.values()) or 1
            terms |= {g: scale * min(c[g], r[g]) * r[g] / norms for g in c if g in r}
        return terms

    def g(self, candidate, reference):
        return sum(self.terms(candidate, reference).values()) / 4

    def content_sensitive(self, candidate, image, lambda_, eta, repeats=True):
        weight = {
            gram: value / (1 if repeats else ngrams(candidate, order)[gram])
            for order in range(1, 5)
            for gram, value in self.vector(candidate, order).items()
        }
        references = self.references[image]
        return [
            sum(
                term / len(references)
                for reference in references
                for gram, term in self.terms(candidate, reference).items()
                if word in gram and weight[gram] >= lambda_ and weight[(word,)] > eta
            )
            * (repeats or word not in candidate[:place])
            for place, word in enumerate(candidate)
        ]
