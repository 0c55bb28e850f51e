"""The folder of a `run` or `train`: one job at a time, and resumed only by the same job."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

from tellapart.core.config.recipe import Recipe, flattened
from tellapart.core.config.schema import Config
from tellapart.core.errors import DivergedError, OutputError, name_some
from tellapart.core.formats import MODEL, RUN, validated
from tellapart.core.storage import check_folder, check_outputs, remove_partial_files, write_text
from tellapart.data import Dataset
from tellapart.models import distributed
from tellapart.models.captioners.folder import DESCRIPTION, TrainedModel, is_finished
from tellapart.models.machines import check_shared
from tellapart.similar import SimilarSets
from tellapart.training.data import TrainingData
from tellapart.training.events import forget_events

WORK, DATASET = "work", "dataset.jsonl"
MANIFEST, LOCK, MARK = "run.json", "tellapart.lock", ".tellapart"  # in WORK


@contextmanager
def claimed(out: Path) -> Iterator[Path]:
    """Lock ``out``, which must be new, empty or ours, and yield its folder of unfinished work."""
    with ExitStack() as held:
        distributed.on_first(lambda: held.enter_context(_locked(out)))
        check_shared(out)
        try:
            yield out / WORK
        except DivergedError as error:
            if _finished_models(out):  # of an earlier seed
                raise DivergedError(
                    f"{error} That takes another --out, since {out} holds finished models. With "
                    "fewer --seeds, the same command compares those."
                ) from error
            # These settings cannot finish. Checkpoints are named by theirs, so others may follow.
            (out / WORK / MANIFEST).unlink(missing_ok=True)
            raise DivergedError(f"{error} The stages before this one are kept.") from error


def _finished_models(out: Path) -> list[Path]:
    return list(filter(is_finished, [out, *out.glob("models/*")]))


def _locked(out: Path) -> AbstractContextManager[object]:
    work = out / WORK
    check_folder(out, out)
    try:
        finished = _finished_models(out)
        if finished and not _is_under_way(work):
            raise OutputError(
                f"{finished[0]} holds a finished model, and {work} no job to go on with. Training "
                "would replace the model, so give another --out, or delete this one yourself."
            )
        is_ours = (work / MANIFEST).exists() or (work / MARK).exists()
        # Killed between its first two steps, a job leaves an empty `work`.
        content = chain(out.glob("[!.]*"), work.glob("*")) if out.exists() else ()
        if not is_ours and any(path != work for path in content):
            raise OutputError(f"{out} holds other files. Give a new or empty folder with --out.")
        work.mkdir(parents=True, exist_ok=True)
        (work / MARK).touch()
        lock = FileLock(work / LOCK).acquire(blocking=False)
        remove_partial_files(out)
    except Timeout as error:
        raise OutputError(
            f"Another tellapart is working in {out}. Wait for it, or use another folder."
        ) from error
    except OSError as error:
        raise OutputError(f"Cannot write in {out}: {error.strerror}.") from error
    return lock


def _is_under_way(work: Path) -> bool:
    return (work / MANIFEST).exists() and any(work.glob("*.safetensors"))


def check_inputs(out: Path, dataset: Dataset, config: Config) -> None:
    """A run's own files make good inputs, but not for a job in the same folder."""
    inputs = [config.similar.file, config.evaluation.similar.file]
    inputs += [str(file) for file, _ in dataset.origins if file.is_file()]
    own = [out / DATASET, out / "similar.json", out / "scores.json", *out.glob("captions/*.json")]
    for path in own:
        check_outputs({"table": path}, inputs, overwrite=True)


def save_once(model: TrainedModel, folder: Path) -> None:
    if not is_finished(folder):
        model.save(folder)
    elif not model.is_saved_in(folder):
        raise OutputError(
            f"{folder} holds a finished model that is not the one in this job's checkpoints, so "
            "one of the two is damaged or comes from elsewhere. It is kept. To save this job's, "
            "move its model.json, README.md and weights away, and run the command again."
        )


def started_or_resumed(work: Path, recipe: Recipe, data: TrainingData) -> TrainingData:
    """Record what the folder is for, or check that it is for this job."""
    path, out, wanted = work / MANIFEST, work.parent, data.config
    request = json.loads(json.dumps({"extends": recipe.preset_name} | recipe.own))
    given_sets = [sets.file for sets in (wanted.similar, wanted.evaluation.similar) if sets.file]
    inputs = "+".join([data.fingerprint, *(SimilarSets.load(f).digest for f in given_sets)])
    # Until something is trained there is nothing to protect, and a mistake can just be corrected.
    if not _is_under_way(work):
        forget_events(out)  # of settings that were given up
        manifest = {"data": inputs, "request": request, "config": wanted.model_dump()}
        RUN.write(path, manifest | {"vocabulary": data.corpus.vocabulary.words})
        return data
    stored = RUN.read(path)
    asked, trained_on = stored["request"], stored["data"]
    config = validated(Config, stored["config"], path)
    # The same request may meet a newer preset; the work that was begun goes on as it was.
    if asked != request and config != wanted:
        old, new = flattened(config.model_dump()), flattened(wanted.model_dump())
        changes = [f"{k} was {old.get(k)!r}" for k in old | new if old.get(k) != new.get(k)]
        raise OutputError(
            f"{out} holds a job with other settings: {name_some(changes)}. "
            "Use the same settings to go on with it, or another --out."
        )
    if trained_on != inputs:
        raise OutputError(
            f"{out} holds a job on other data: a caption, an image, a split, a file of sets, the "
            "encoder or which imported features are whose has changed. Use another --out; the "
            "features of unchanged images stay cached."
        )
    # Checkpoints fit only the vocabulary that they began with, and the tokenizer may have changed.
    saved = (MODEL.read(folder / DESCRIPTION)["vocabulary"] for folder in _finished_models(out))
    words = stored["vocabulary"] or next(saved, None)
    return replace(data, config=config, words=words, doubts_words=words is None)


def write_dataset(out: Path, dataset: Dataset) -> None:
    """The images in use and their splits, as a caption file that the other commands take."""
    rows = (
        {
            "image_id": example.id,
            "file_name": str(example.path.absolute()) if example.path else example.file_name,
            "split": example.split,
            "captions": example.captions,
        }
        for example in dataset.examples
        if example.split
    )
    write_text(out / DATASET, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
