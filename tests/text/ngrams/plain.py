"""CIDEr-D transcribed slowly and plainly, and strategies for small corpora."""

import math
from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
sentences = st.lists(st.sampled_from("abcde"), max_size=9)
documents = st.lists(st.lists(sentences, min_size=1, max_size=3), min_size=2, max_size=7)


def ngrams(sentence, n):
    return Counter(tuple(sentence[i : i + n]) for i in range(len(sentence) - n + 1))


def plain_cider(table_documents):
    """Return g(candidate, reference) under the documents' idf."""
    frequency = Counter()
    for document in table_documents:
        frequency.update({gram for s in document for n in range(1, 5) for gram in ngrams(s, n)})

    def vector(sentence, n):
        return {
            gram: count * (math.log(len(table_documents)) - math.log(max(1, frequency[gram])))
            for gram, count in ngrams(sentence, n).items()
        }

    def g(candidate, reference):
        total = 0.0
        for n in range(1, 5):
            c, r = vector(candidate, n), vector(reference, n)
            norms = math.hypot(*c.values()) * math.hypot(*r.values())
            total += sum(min(c[x], r[x]) * r[x] for x in c if x in r) / (norms or 1)
        difference = ngrams(candidate, 2).total() - ngrams(reference, 2).total()
        return 10 * total / 4 * math.exp(-(difference**2) / 72)

    return g
