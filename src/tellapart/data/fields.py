"""The one rule: a field is read because the user, the layout or its own name says what it holds.

If no name says so, or two do, the user is shown the fields and asked.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from tellapart.core.errors import name_some, warn
from tellapart.data.names import is_image_name
from tellapart.data.records import Flaw, Records, describe, is_collection, parsed, plain


def _names(text: str) -> list[str]:
    return list(map(plain, text.split()))


# Among names for the image, an earlier one wins, since they all mean the same image.
IMAGE_ID = _names("image_id coco_id img_id photo_id picture_id image_ids")
ROW_ID = _names("id key uid ids name")
OTHER_ID = _names("custom_id video_id clip_id youtube_id audio_id video video_path audio")
OTHER_ID += ["audiopath", *ROW_ID, "questionid", "docid"]
FILE = _names("""file_name image_path img_path image_file image_file_name img_file file_path
    image_name img_name image img file path photo picture images file_names image_src
    product_image_url image_url source_url url""")
SPLIT = _names("split set_name set subset partition")
_CAPTION = _names("""caption captions caption_str caption_text image_caption sentence sentences
    text texts description descriptions txt cap conversations messages""")
_OF_ROLE = {
    "reference": _names("""references reference refs ref reference_caption reference_captions
        caption_reference ground_truth ground_truth_caption ground_truth_captions gt gts gt_caption
        gt_captions original_caption human_caption"""),
    "result": _names("""prediction predictions predicted_caption caption_predicted pred_caption pred
        generated_caption generated_text generated candidate hypothesis hyp output response
        filtered_resps predict"""),
}
# These hold the caption only if nothing else could.
_DOUBTFUL = _names("comment comments raw alt alt_text reference_strs answer prompt")
CAPTION_NAMES = {*_CAPTION, *_OF_ROLE["reference"], *_OF_ROLE["result"], *_DOUBTFUL}
ID_NAMES = {*IMAGE_ID, *OTHER_ID, *FILE}
_NOT_CAPTIONS = _names("""prompt question instruction input query author photographer annotator
    note notes remarks source licence license category model date""")
_LIKE_A_CAPTION = re.compile(r"(caption|answer|predict|response|output)(?!source|by|author|type)")


class _Tool(NamedTuple):
    """The fields that mark a tool's files, and where it puts things, the best place first."""

    fields: str
    id: str = ""
    reference: str = ""
    result: str = ""


_TOOLS = (
    _Tool(  # lmms-eval, where * is a metric's record
        "doc_id filtered_resps",
        "doc.image_id doc.question_id doc.filename *.image_id",
        "*.answer target",
    ),
    _Tool("index answer", "index", "answer"),  # VLMEvalKit
    _Tool("index question prediction", "index"),
    _Tool("response labels", reference="labels"),  # ms-swift
    _Tool("predict label", reference="label"),  # LLaMA-Factory
    _Tool("custom_id response", result="response.body.choices.0.message.content"),  # OpenAI's batch
)


@dataclass(frozen=True)
class Reading:
    """How to read files. A field's name, or dotted path, applies to each file that has it."""

    id_field: str | None = None
    reference_field: str | None = None
    result_field: str | None = None
    encoding: str | None = None  # of the files that are not Unicode


class Wanted(NamedTuple):
    """References or results, and what the user has said of them."""

    role: Literal["reference", "result"]
    reading: Reading

    @property
    def field(self) -> str | None:
        return self.reading.result_field if self.role == "result" else self.reading.reference_field

    def has_image(self, names: Iterable[Any]) -> bool:
        return any(plain(n) in ID_NAMES or _starts(self.reading.id_field, n) for n in names)

    def has_caption(self, names: Iterable[Any]) -> bool:
        return any(family(n) in CAPTION_NAMES or _starts(self.field, n) for n in names)


def _starts(option: str | None, name: object) -> bool:
    head = plain(re.split("[.,]", option or "")[0])
    return bool(head) and not head.isdigit() and head in (plain(name), family(name))


def family(name: object) -> str:
    """caption_1 and caption_2 are one field, spread over columns."""
    return plain(name).rstrip("0123456789") or plain(name)


def find(records: Records, name: str | None) -> list[Any]:
    """The fields that an option means, if these records have them."""
    if not name:
        return []
    if name in records.fields or any(value is not None for value in records.values(name)):
        return [name]
    if "," in name:
        return [field for one in name.split(",") for field in find(records, one)]
    return [field for field in records.fields if plain(name) in (plain(field), family(field))]


def published(records: Records, what: Literal["id", "reference", "result"]) -> Any:
    """The field that holds it, if a known tool wrote these records."""
    names = set(map(plain, records.fields))
    tool = next((tool for tool in _TOOLS if names.issuperset(_names(tool.fields))), _Tool(""))
    places = getattr(tool, what).split()
    paths = dict.fromkeys(p.replace("*", str(field)) for p in places for field in records.fields)
    return next((field for path in paths for field in find(records, path)), None)


def caption_fields(records: Records, wanted: Wanted) -> list[Any]:
    if found := find(records, wanted.field):
        return found
    own = records.caption_field or published(records, wanted.role)
    given = [wanted.reading.reference_field, wanted.reading.result_field]
    taken = [field for name in given for field in find(records, name)]  # by the other role
    found = find(records, own) or _by_name(records, wanted.role, taken)
    others = (field for field in records.fields if field not in found)
    if wanted.field and any(holds_words(records.values(field)) for field in others):
        warn(f"A file has no field {wanted.field}, so its {name_some(found)} is read instead.")
    return found


def _by_name(records: Records, role: str, taken: Sequence[Any]) -> list[Any]:
    # Numbered columns are several references, but they are rival results.
    groups: dict[str, list[Any]] = {}
    for field in records.fields:
        groups.setdefault(family(field) if role == "reference" else plain(field), []).append(field)

    def worded(names: Iterable[str]) -> list[str]:
        free = (name for name in names if groups[name][0] not in taken)
        return [name for name in free if holds_words(records.values(groups[name][0]))]

    known = [name for name in groups if family(name) in CAPTION_NAMES]
    placed = {*known, *_NOT_CAPTIONS, *ID_NAMES}
    if meant := [name for name in known if family(name) in _OF_ROLE[role]]:
        rivals = []
    elif meant := [name for name in known if family(name) in _CAPTION]:
        unplaced = (name for name in groups if name not in placed or name == "answer")
        rivals = worded(filter(_LIKE_A_CAPTION.search, unplaced))
    else:
        meant = [name for name in known if name not in _NOT_CAPTIONS] or known
        rivals = worded(name for name in groups if name not in placed)
    if len(meant) > 1:
        meant = worded(meant) or meant
    if len(meant) != 1 or rivals:
        likely = [groups[name][0] for name in meant + rivals]
        raise question(records, f"the {role}s", f"--{role}-field", likely)
    return groups[meant[0]]


def holds_words(value: object) -> bool:
    """Numbers, codes and file names cannot be meant as captions. Any other text might be."""
    if isinstance(value, str):
        return (" " in value.strip() or not value.isascii()) and not is_image_name(value)
    items = value.values() if isinstance(value, Mapping) else value
    return is_collection(items) and any(map(holds_words, items))


def question(records: Records, what: str, option: str, likely: Sequence[Any] = ()) -> Flaw:
    samples: dict[str, object] = {}
    for record in records.rows[:100]:
        samples |= {name: v for name, v in leaves(record) if samples.get(name) in (None, "")}
    shown = [name for name in samples if samples[name] != "" or not name.isdigit()][:40]
    listing = "".join(f"\n  {name}: {describe(samples[name])}" for name in shown)
    names = [repr(field) if " " in str(field) else field for field in likely[:5] or ["NAME"]]
    choices = " or ".join(f"{option} {name}" for name in names)
    return Flaw(f"it is not clear which field holds {what}. Pass {choices}. It has:{listing}")


def leaves(record: Mapping[Any, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Each value in a nested record, and its dotted path."""
    for name, value in record.items():
        if isinstance(inner := parsed(value), Mapping):
            yield from leaves(inner, f"{prefix}{name}.")
        elif not callable(value):
            yield f"{prefix}{name}", value.tolist() if hasattr(value, "tolist") else value
