"""Captions in another language. They are written and checked in English, and then translated."""

from collections.abc import Collection, Mapping

from tellapart.captioning.backends.chat import Request
from tellapart.captioning.backends.replies import Replies
from tellapart.captioning.options import CaptionOptions
from tellapart.core.errors import name_some, warn
from tellapart.text.languages import first_sentences, is_still_english, within
from tellapart.text.sentences import sentences

TOKENS_PER_WORD = 10  # of the English: in some scripts each letter takes a token or two
TOKENS_STEP = 100  # requests of one limit can share a batch


def translated(
    replies: Replies,
    language: str,
    options: CaptionOptions,
    failed: Collection[str],
    captions: Mapping[str, str],
) -> dict[str, str]:
    """One lot. An image on which the server ``failed`` is left out."""
    most = options.max_words
    asked = {image: _request(image, text, language, most) for image, text in captions.items()}
    said, found, english = replies.write(asked.values()), {}, []
    for image, request in asked.items():
        text = first_sentences("".join(said[request][:1]), len(sentences(captions[image])) or 1)
        if text and (
            "english" in language.casefold() or not is_still_english(text, captions[image])
        ):
            found[image] = within(text, most) if most else text
        elif image not in failed:
            found[image] = captions[image]
            english.append(image)
    if english:
        warn(
            f"The model did not reply in {language} for {name_some(english)}, whose captions "
            "stay in English. Try a larger model."
        )
    return found


def _request(image: str, caption: str, language: str, most: int | None) -> Request:
    limit = f", in at most {most} words" if most else ""
    prompt = (
        f"This is a caption of the photo: {caption}\nTranslate it into {language}{limit}. "
        f"Add nothing, keep names as they are, and reply with the {language} caption alone."
    )
    tokens = (len(caption.split()) * TOKENS_PER_WORD // TOKENS_STEP + 1) * TOKENS_STEP
    return Request(image, prompt, tokens, one_sentence=False)
