"""Work out which of a dataset's images a name in another file means."""

from collections.abc import Callable, Iterable, Sequence

from tellapart.data.dataset import Dataset, Example
from tellapart.data.names import base_name, folded, is_image_name, number_in, stem

Spelling = Callable[[str], str | None]


def match_ids(names: Iterable[str], dataset: Dataset) -> dict[str, str]:
    """Map each name to the id of the one image that it means; names that mean none are left out.

    A name may be an id, or a file name with or without its folder and extension.
    """
    names = list(names)
    ids = set(dataset.ids)
    exact = {name: name for name in names if name in ids}
    if ids.issuperset(names):
        return exact
    files = [example.file_name or example.id for example in dataset.examples]
    readings = [
        exact,
        _matches(names, files, dataset.examples, str),
        _matches(names, files, dataset.examples, folded),
        _matches(names, files, dataset.examples, base_name),
        _matches(names, dataset.ids, dataset.examples, number_in),
        _matches(names, files, dataset.examples, stem),
        _matches(names, files, dataset.examples, number_in),
    ]
    # "7" could be image 7 or 7.jpg, which need not be the same. The file as a whole decides.
    best = max(readings, key=len)
    matched = {}
    for name in names:
        for reading in (best, *readings) if is_image_name(name) else (best,):
            if name in reading:
                matched[name] = reading[name]
                break
        else:
            if name in exact and not (name.isdigit() and any(map(str.isdigit, best))):
                matched[name] = name
    return matched


def _matches(
    names: Sequence[str], known: Sequence[str], examples: Sequence[Example], spelling: Spelling
) -> dict[str, str]:
    """The names that, spelled this way, are the same as exactly one of the known names."""
    index: dict[str | None, tuple[str, Example] | None] = {None: None}
    for known_name, example in zip(known, examples, strict=True):
        key = spelling(known_name)
        index[key] = None if key in index else (known_name, example)
    return {
        name: found[1].id
        for name in names
        if (found := index.get(spelling(name))) and not _contradicts(name, found[1].file_name)
    }


def _contradicts(name: str, file_name: str | None) -> bool:
    """cats/1.jpg is not dogs/1.jpg, and 7.jpg is not the image with id 7 whose file is 8.jpg."""
    if file_name is None or not is_image_name(name):
        return False
    if stem(name) != stem(file_name):
        return number_in(name) != number_in(file_name)
    ours, theirs = folded(name).split("/")[-2::-1], folded(file_name).split("/")[-2::-1]
    return any(a != b for a, b in zip(ours[:1], theirs[:1], strict=False))
