"""What captions are wanted for. Each style says the same checked claims in its own way."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from tellapart.captioning.claims import Claim, Kind, Wording, content_words, thing_claim
from tellapart.captioning.composing import Composer, Ranked
from tellapart.captioning.drafts import Drafter
from tellapart.core.config import PROMPT
from tellapart.core.errors import ConfigError
from tellapart.text import word_classes as english
from tellapart.text.phrases import colours_of, joined, kind_of, phrases
from tellapart.text.sentences import mended, reads_well, shortened

SHORT, LONG = "Write a short caption for this photo.", "Describe this photo in detail."
SENTENCE_WORDS = 25


@dataclass(frozen=True)
class Style:
    prompts: tuple[str, ...] = (PROMPT, SHORT)
    max_words: int = SENTENCE_WORDS
    # From the true sentences, and from the model's plain one, to captions of at most so many words.
    checked: Callable[[Composer, Ranked, int], dict[str, Wording]] | None = None
    plain: Callable[[Drafter, Mapping[str, str], int], dict[str, str]] | None = None

    def draft_words(self, max_words: int) -> int:
        """A caption that is put together from sentences does not set their length."""
        return SENTENCE_WORDS if self.checked else max_words


def style_named(name: str) -> Style:
    if name not in STYLES:
        raise ConfigError(f"There is no style {name!r}. Choose one of: {', '.join(STYLES)}.")
    return STYLES[name]


def _tags(composer: Composer, ranked: Ranked, max_words: int) -> dict[str, Wording]:
    true = {image: ranked[image] if composer.true[image] else ranked[image][:1] for image in ranked}
    return {image: _as_tags(own, max_words) for image, own in true.items()}


def _plain_tags(_: Drafter, plain: Mapping[str, str], max_words: int) -> dict[str, str]:
    return {image: _as_tags([Wording.of(text)], max_words).text for image, text in plain.items()}


def _as_tags(wordings: Sequence[Wording], max_words: int) -> Wording:
    claims = [claim for wording in wordings for claim in wording.claims]
    things = [claim for claim in claims if claim.kind is not Kind.ACTION]
    tags: dict[str, Claim] = {}
    for claim in things:
        is_said = any(claim.words < other.words for other in things)
        is_said |= any(claim.words == other.words for other in tags.values())
        if not is_said and len(" ".join([*tags, str(claim)]).split()) <= max_words:
            tags[str(claim).replace(",", "")] = claim
    return Wording(", ".join(tags), tuple(tags.values())) if tags else _cut(wordings[0], max_words)


def _detailed(composer: Composer, ranked: Ranked, max_words: int) -> dict[str, Wording]:
    """The best sentence, and then each true one of a long description that adds something."""
    long = composer.drafter.descriptions(list(ranked), LONG, max_words)
    true = composer.checker.true_parts((i, mended(text)) for i in long for text in long[i])
    texts = {image: shortened(own[0].text, max_words) for image, own in ranked.items()}
    for (image, _), text in true.items():
        said, more = content_words(texts[image]), Wording.of(text)
        has_room = len(f"{texts[image]} {text}".split()) <= max_words
        is_new = len(more.words - said) > len(more.words) / 2
        if has_room and is_new and len(more.claims) > 1 and reads_well(text):
            texts[image] += f" {text}"
    return {image: Wording.of(text) for image, text in texts.items()}


def _plain_detailed(drafter: Drafter, plain: Mapping[str, str], max_words: int) -> dict[str, str]:
    texts = {image: shortened(text, max_words) for image, text in plain.items()}
    for image, sentences in drafter.descriptions(list(plain), LONG, max_words).items():
        starts = [" ".join(sentences[: count + 1]) for count in range(len(sentences))]
        texts[image] = [texts[image], *(s for s in starts if len(s.split()) <= max_words)][-1]
    return texts


def _products(composer: Composer, ranked: Ranked, max_words: int) -> dict[str, Wording]:
    """Colours and a name that variants share, and a detail only where those are not enough."""
    options = {}
    for image, name in _shared_names(composer, ranked).items():
        colours = (colours_of(phrases(one.text)[0].thing) for one in composer.true[image])
        subject = [*next(filter(None, colours), ()), *name]
        things = [subject, *([*subject, "with", *detail] for detail in _details(ranked[image]))]
        options[image] = [Wording.of(_as_product(thing, max_words)) for thing in things]
    denied = composer.checker.denied({image: own[0] for image, own in options.items()})
    options = {image: own for image, own in options.items() if not denied[image]}
    told = composer.told_apart((image, one) for image, own in options.items() for one in own)
    best = {i: max(own, key=lambda one: len(told[i, one])) for i, own in options.items()}
    return {
        i: _titled(best.get(i) or _cut(own[0], max_words), composer.drafter.known.get(i))
        for i, own in ranked.items()
    }


def _plain_products(drafter: Drafter, plain: Mapping[str, str], max_words: int) -> dict[str, str]:
    things = {image: phrases(text)[0].thing for image, text in plain.items() if phrases(text)}
    named = {i: _as_product([*colours_of(t), *kind_of(t)], max_words) for i, t in things.items()}
    return {
        image: _titled(Wording(named.get(image) or text, ()), drafter.known.get(image)).text
        for image, text in plain.items()
    }


def _shared_names(composer: Composer, ranked: Ranked) -> dict[str, tuple[str, ...]]:
    """Of the names given to an image or its look-alikes, the folder's commonest that holds."""
    names = {
        image: [name for text in texts if text and (name := kind_of(phrases(text)[0].thing))]
        for image, texts in composer.drafts.items()
    }
    uses = Counter(name for own in names.values() for name in set(own))
    offered = {
        (image, thing_claim(name)): name
        for image in ranked
        if composer.true[image]
        for other in (image, *composer.look_alikes.nearest[image])
        for name in names[other]
    }
    holding, chosen = composer.checker.holding(offered), {}
    for about, name in sorted(offered.items(), key=lambda pair: (uses[pair[1]], pair[1])):
        if about in holding:
            chosen[about[0]] = name
    return chosen


def _details(wordings: Iterable[Wording]) -> list[tuple[str, ...]]:
    return [
        phrase.thing
        for wording in wordings
        for phrase in phrases(wording.text)
        if phrase.names_something and {"with", "has", "and"}.intersection(phrase.link)
        if phrase.thing[0] not in english.POSSESSIVES
    ]


def _as_product(words: Sequence[str], max_words: int) -> str:
    text = joined(words)
    return shortened(f"{text[0].upper()}{text[1:]}.", max_words) if text else ""


def _cut(wording: Wording, max_words: int) -> Wording:
    return Wording.of(shortened(wording.text, max_words))


def _titled(wording: Wording, title: str | None) -> Wording:
    return Wording(f"{title.rstrip('.')}. {wording.text}", wording.claims) if title else wording


STYLES = {
    "sentence": Style(),
    "alt-text": Style(("Write alt text for this image.", SHORT), max_words=20),
    "product": Style(checked=_products, plain=_plain_products),
    "tags": Style(checked=_tags, plain=_plain_tags),
    "detailed": Style(max_words=80, checked=_detailed, plain=_plain_detailed),
}
