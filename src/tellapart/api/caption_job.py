"""One `caption` job: find the pictures and the captions that they have, and write the rest."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tellapart.api.review import leave_notes
from tellapart.captioning.backends.selection import Model
from tellapart.captioning.context import context_by_image
from tellapart.captioning.opening import caption_folder, check_folder
from tellapart.captioning.options import CaptionOptions
from tellapart.captioning.outputs.options import OutputOptions
from tellapart.captioning.outputs.overwrite_guard import check_table, has_foreign_table
from tellapart.captioning.outputs.writing import Outputs
from tellapart.captioning.verdicts import Captions
from tellapart.core.config import CAPTION_MODEL
from tellapart.core.errors import ConfigError, DataError, name_some, warn
from tellapart.core.storage import is_earlier_output, is_same_file
from tellapart.data import Dataset, Reading
from tellapart.data.selecting import Selection
from tellapart.data.stores import TableColumn, TextSidecars, XmpSidecars, first_captions
from tellapart.data.stores.base import one_line
from tellapart.models import distributed
from tellapart.models.devices import choose_device
from tellapart.models.features.datasets import image_paths
from tellapart.models.machines import check_same, check_shared


@dataclass(frozen=True)
class CaptionJob:
    selection: Selection
    models: Sequence[Model]  # none stands for the default
    options: CaptionOptions
    outputs: OutputOptions
    reading: Reading
    device: str = "auto"
    trigger: str | None = None
    context_fields: Sequence[str] = ()

    def caption(self) -> Captions:
        dataset, missing = self._pictures()
        options, wanted = self.options, self.outputs
        is_shared = options.context and wanted.fill and is_same_file(options.context, wanted.fill)
        outputs = self._opened(wanted, dataset, self.context_fields if is_shared else None)
        kind = options.style, options.prompt, options.language, self.trigger, wanted.adds
        # A dataset's results are to be scored, so they must be the model's own.
        is_plain = not (any(kind) or self.selection.is_dataset)
        kept, known = outputs.with_reviewed(outputs.kept(), is_plain), self._known(dataset)
        self._check_start(dataset, kept)
        if self._needs_no_model(dataset, kept):
            captions = Captions.of({i: [kept[i]] for i in dataset.ids if i in kept}, {})
            captions.skipped = [*(image for image in dataset.ids if image not in kept), *missing]
            outputs.write(captions, None)
            return captions
        trigger = one_line(self.trigger or "")
        prefix = trigger and f"{trigger}, "
        if outputs.filled and (most := outputs.filled.column.most_characters):
            options = replace(options, max_characters=most - len(prefix))
        given = {image: text.removeprefix(prefix) for image, text in kept.items()}

        def finished(texts: Mapping[str, str]) -> dict[str, str]:
            return {image: kept.get(image, prefix + text) for image, text in texts.items()}

        captions, look_alikes = caption_folder(
            dataset,
            self._models(),
            options,
            choose_device(self.device),
            given,
            known,
            on_lot=lambda lot: outputs.write_sidecars(finished(lot)),
        )
        captions.update(finished(captions))
        captions.skipped = [*captions.skipped, *missing]
        outputs.write(captions, look_alikes)
        distributed.on_first(lambda: leave_notes(outputs.paths, captions, look_alikes))
        return captions

    def check(self, claims: bool) -> Captions:
        self._refuse_writing()
        dataset, missing, given = self._captioned()
        wanted = self.outputs
        tables = OutputOptions(wanted.out, wanted.report, overwrite=wanted.overwrite)
        outputs = self._opened(tables, dataset, None)
        self._check_start(dataset, given)
        if not given:
            raise DataError(f"No image of {dataset.source} has a caption to check.")
        if bare := [image for image in dataset.ids if image not in given]:
            warn(f"These images have no caption to check: {name_some(bare)}.")
        model, device = self._models()[0] if claims else None, choose_device(self.device)
        captions, look_alikes = check_folder(dataset, given, model, self.options, device)
        captions.skipped = [*captions.skipped, *missing]
        outputs.write(captions, look_alikes)
        distributed.on_first(lambda: leave_notes(outputs.paths, captions, look_alikes))
        return captions

    def review_command(self) -> str | None:
        """The command that opens the captions of this job, if they are in a folder or a table."""
        wanted, (folder, *others) = self.outputs, self.selection.paths
        table = wanted.out if wanted.fill or not wanted.has_sidecars else None
        if others or not folder.is_dir() or self.selection.is_dataset:
            return None
        if table := table or (None if wanted.has_sidecars else wanted.existing):
            words = [table, folder, *(["--column", wanted.column] if wanted.column else ())]
            words += ["--id-field", self.reading.id_field] if self.reading.id_field else ()
        elif wanted.sidecar not in (None, ".txt"):
            words = [folder, "--extension", wanted.sidecar]
        else:
            words = [folder, *["--xmp"] * (wanted.xmp and not wanted.sidecar)]
        return f"tellapart review {shlex.join(map(str, words))}"

    def _pictures(self) -> tuple[Dataset, list[str]]:
        wanted, first = self.outputs, self.selection.paths[0]
        if not self.selection.is_dataset:
            return self.selection.pictures()
        if wanted.has_sidecars and not wanted.existing and is_earlier_output(first, "table"):
            raise ConfigError(
                f"{first} holds captions, and a model would write others in their place. To put "
                f"them in the sidecars, give the folder of images and --from {first}."
            )
        need_files = bool(not self.options.features or wanted.has_sidecars or self.options.listener)
        return self.selection.dataset(self.reading, need_files=need_files)

    def _captioned(self) -> tuple[Dataset, list[str], dict[str, str]]:
        """The captions in the places that were named, or else wherever they are."""
        wanted, selection, reading = self.outputs, self.selection, self.reading
        is_named, is_dataset = wanted.has_sidecars or wanted.existing, selection.is_dataset
        if is_named or not (is_dataset or has_foreign_table(selection.paths[0], reading)):
            dataset, missing = selection.dataset(reading) if is_dataset else selection.pictures()
            paths, found = image_paths(dataset), []
            if table := wanted.existing:
                found.append(TableColumn.open(table, dataset, wanted.column, reading).read())
            if extension := wanted.sidecar if is_named else ".txt":
                found.append(TextSidecars.beside(paths, extension, reading.encoding).read())
            if wanted.xmp or not is_named:
                found.append(XmpSidecars.beside(paths, wanted.xmp_name, reading.encoding).read())
            if any(found) or is_named:
                return dataset, missing, first_captions(found)
        dataset, missing = selection.dataset(reading)
        return dataset, missing, {e.id: e.captions[0] for e in dataset.examples if e.captions}

    def _known(self, dataset: Dataset) -> dict[str, str]:
        """A photograph that two products share is described as neither's."""
        if self.options.context is None:
            if self.context_fields:
                raise ConfigError("--context-field goes with --context.")
            return {}
        table = TableColumn.open(self.options.context, dataset, None, self.reading).table
        known = context_by_image(table, self.context_fields)
        if shared := [image for image, lines in known.items() if len(lines) > 1]:
            warn(f"{table.path} says different things of {name_some(shared)}, so no model is told.")
        return {image: min(lines) for image, lines in known.items() if len(lines) == 1}

    def _needs_no_model(self, dataset: Dataset, kept: Mapping[str, str]) -> bool:
        """--from only copies, unless verdicts or a named model's captions are asked for."""
        wanted = self.outputs
        wants_verdicts = wanted.report or (wanted.out and not wanted.fill)
        wants_captions = self.models and len(kept) < len(dataset)
        return wanted.existing is not None and not (wants_verdicts or wants_captions)

    def _opened(
        self, wanted: OutputOptions, dataset: Dataset, context_fields: Sequence[str] | None
    ) -> Outputs:
        options, models = self.options, self._models()
        inputs: list[object] = [*self.selection.paths, *models, options.listener, options.checker]
        inputs += [options.features, options.context, self.outputs.existing]
        names = [m if isinstance(m, str) else getattr(m, "__qualname__", type(m)) for m in models]
        settings = ascii((names, options.prompt, options.style or "sentence", options.language))
        return Outputs(wanted, dataset, inputs, self.reading, settings, context_fields)

    def _check_start(self, dataset: Dataset, kept: Mapping[str, str]) -> None:
        check_same(dataset, given=kept)
        check_shared()
        if self.outputs.out is not None and not self.outputs.overwrite_sidecars:
            check_table(Path(self.outputs.out), self.selection.paths, kept)

    def _models(self) -> Sequence[Model]:
        if not self.models and self.options.endpoint is not None:
            raise ConfigError("With --endpoint, give --model: the name that the server has for it.")
        return self.models or [CAPTION_MODEL]

    def _refuse_writing(self) -> None:
        check = "--check, which writes no captions"
        self.options.refuse(check, "distinct", "prompt", "max_words", "style", "context")
        self.options.refuse(check, "language", "beam", "features")
        idle = vars(self.outputs) | {"trigger": self.trigger, "context_field": self.context_fields}
        for name in "fill", "append", "prepend", "overwrite_sidecars", "trigger", "context_field":
            if idle[name]:
                raise ConfigError(f"--{name.replace('_', '-')} does not apply to {check}.")
        if len(self.models) > 1:
            raise ConfigError("--check asks one model beside the checker. Give --model once.")
