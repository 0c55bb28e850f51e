"""COCO's layout, which nocaps and VizWiz share: a list of images and a list of annotations."""

from collections.abc import Mapping, Sequence
from typing import Any

from tellapart.data.layouts.entry import Entry, Flaw, as_caption, as_id, as_label, describe
from tellapart.data.layouts.fields import fields_of
from tellapart.data.layouts.records import read_records


def read_coco(images: Sequence[Any], annotations: Sequence[Any]) -> list[Entry]:
    """Read the images in their own order. An image-info file has no annotations."""
    entries: dict[str, Entry] = {}
    for number, image in enumerate(images, 1):
        try:
            entry = _image(image)
            if entries.setdefault(entry.id, entry) != entry:
                raise Flaw(f"the id {entry.id} is given to two different images. Renumber one.")
        except Flaw as flaw:
            raise flaw.at(f"image {number}") from None
    for number, annotation in enumerate(annotations, 1):
        try:
            image_id, caption = as_id(annotation["image_id"]), as_caption(annotation["caption"])
        except (KeyError, TypeError, IndexError):
            image_id, caption = _respelled(annotation, number)
        except Flaw as flaw:
            raise flaw.at(f"annotation {number}") from None
        if image_id not in entries:
            entries[image_id] = Entry(image_id, [])
        # VizWiz's own evaluation leaves out spam and its stock sentence about poor quality.
        if not (annotation.get("is_rejected") or annotation.get("is_precanned")):
            entries[image_id].captions.append(caption)
    return list(entries.values())


def _image(image: object) -> Entry:
    if isinstance(image, (dict, Mapping)):
        fields = fields_of(tuple(image))
        file_name = as_label(image.get(fields.file))
        for key in (fields.row_id, fields.image_id, fields.file):
            if key is not None:
                return Entry(as_id(image[key]), [], file_name, as_label(image.get(fields.split)))
    raise Flaw(f'{describe(image)} is not like {{"id": 1, "file_name": "..."}}.')


def _respelled(annotation: object, number: int) -> tuple[str, str | None]:
    """An annotation whose keys are not COCO's own."""
    place = f"annotation {number}"
    if isinstance(annotation, Mapping):
        if "bbox" in annotation or "segmentation" in annotation:
            raise Flaw("these are objects, not captions. COCO's are in captions_*.json.", place)
        fields = fields_of(tuple(annotation))
        if fields.image_id is None and fields.file is None:
            raise Flaw("it has no image_id. Add the id of the image that it describes.", place)
    (entry,) = read_records([(number, annotation)], "annotation")
    if len(entry.captions) != 1:
        raise Flaw(f"it has {len(entry.captions)} captions. Give each its own annotation.", place)
    return entry.id, entry.captions[0]
