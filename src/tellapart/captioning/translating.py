"""Captions in another language. They are written and checked in English, and then translated."""

from collections.abc import Collection

from tellapart.captioning.backends.chat import Request
from tellapart.captioning.backends.replies import Replies
from tellapart.captioning.verdicts import Captions
from tellapart.core import progress
from tellapart.core.errors import name_some, warn
from tellapart.text.languages import first_sentences, is_still_english, within
from tellapart.text.sentences import sentences

TOKENS_PER_WORD = 10  # of the English: in some scripts each letter takes a token or two
TOKENS_STEP = 100  # requests of one limit can share a batch


def translated(
    captions: Captions,
    replies: Replies,
    language: str,
    most: int | None,
    kept: Collection[str],
    failed: Collection[str] = (),
) -> Captions:
    """All but those ``kept``, in at ``most`` so many words. ``failed`` ones get no warning."""
    asked = {
        image: _request(image, text, language, most)
        for image, text in captions.items()
        if text and image not in kept
    }
    requests = list(asked.values())
    said: dict[Request, str] = {}
    with progress.task(f"Translating into {language}", len(requests)) as advance:
        for some in replies.passes(requests):
            said |= replies.write(some)
            advance(len(some))
    candidates, english = dict(captions.candidates), []
    for image, request in asked.items():
        text = first_sentences(said[request], len(sentences(captions[image])) or 1)
        if text and (
            "english" in language.casefold() or not is_still_english(text, captions[image])
        ):
            candidates[image] = [within(text, most) if most else text, *candidates[image][1:]]
        elif image not in failed:
            english.append(image)
    if english:
        warn(
            f"The model did not reply in {language} for {name_some(english)}, whose captions "
            "stay in English. Try a larger model."
        )
    return Captions.of(candidates, captions.verdicts)


def _request(image: str, caption: str, language: str, most: int | None) -> Request:
    limit = f", in at most {most} words" if most else ""
    prompt = (
        f"This is a caption of the photo: {caption}\nTranslate it into {language}{limit}. "
        f"Add nothing, keep names as they are, and reply with the {language} caption alone."
    )
    tokens = (len(caption.split()) * TOKENS_PER_WORD // TOKENS_STEP + 1) * TOKENS_STEP
    return Request(image, prompt, tokens, one_sentence=False)
