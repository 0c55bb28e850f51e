"""Pretrained models from the Hugging Face hub or from a folder, pinned to one revision."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

from tellapart.core import progress
from tellapart.core.errors import DependencyError, ModelError, TellapartError, name_some
from tellapart.core.storage import cache_folder, write_json

MODEL_FILES = (".json", ".safetensors", ".jinja", ".model", ".txt")
# This one's main branch has only pickled weights. The commit is the hub's conversion of them.
SAFETENSORS_COMMITS = {"openai/clip-vit-base-patch32": "c237dc49a33fc61debc9276459120b7eac67e7ef"}
_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@.*)?")


@dataclass(frozen=True)
class ModelRef:
    """``revision`` is the hub's commit, or a hash of a folder's files."""

    name: str
    revision: str

    @classmethod
    def find(cls, name: str) -> "ModelRef":
        """Pin ``name`` to the copy already downloaded, or else to the hub's newest.

        ``ID@REVISION`` names a branch, tag or commit.
        """
        try:
            if Path(name).is_dir():
                return cls(str(Path(name).resolve()), _folder_hash(Path(name)))
            if Path(name).exists():
                raise ModelError(
                    f"{name} is a file, and a model is a folder. Give {Path(name).parent} instead."
                )
        except OSError as error:
            raise ModelError(f"Cannot load the model {name}: {error.strerror}.") from error
        if not _HUB_ID.fullmatch(name):
            raise ModelError(f"Cannot load the model {name}: there is no such folder.")
        name, _, revision = name.partition("@")
        description = _hub_file(name, "config.json", revision or SAFETENSORS_COMMITS.get(name))
        return cls(name, description.parent.name)

    def read_json(self, file_name: str) -> dict[str, Any]:
        folder = Path(self.name)
        with _loading(self.name):
            local = folder.is_dir()
            path = folder / file_name if local else _hub_file(self.name, file_name, self.revision)
            return dict(json.loads(path.read_text(encoding="utf-8")))

    def writes_text(self) -> bool:
        """Whether it is an image-text-to-text model."""
        from transformers.models.auto import modeling_auto

        kind = self.read_json("config.json").get("model_type")
        return kind in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    def image_preprocessing(self) -> dict[str, Any]:
        # Since version 5, transformers saves a processor's parts in one file. What is here is
        # read first, since to ask for a missing file takes half a minute without a network.
        own, whole = "preprocessor_config.json", "processor_config.json"
        failures = {}
        for name in sorted([own, whole], key=self._has, reverse=True):
            try:
                content = self.read_json(name)
                return content if name == own else dict(content["image_processor"])
            except (ModelError, KeyError) as error:
                failures[name] = error
        raise failures[own]

    def _has(self, file_name: str) -> bool:
        from huggingface_hub import try_to_load_from_cache

        if Path(self.name).is_dir():
            return Path(self.name, file_name).exists()
        with self.loading():
            cached = try_to_load_from_cache(self.name, file_name, revision=self.revision)
        return isinstance(cached, str)

    def load(self, kind: str | type, **options: Any) -> Any:
        """Call ``from_pretrained`` of this class, or of transformers' class of this name."""
        folder, class_name = Path(self.name), kind if isinstance(kind, str) else kind.__name__
        if folder.is_dir():
            if _folder_hash(folder) != self.revision:
                raise ModelError(
                    f"The files in {folder} have changed since this model was trained on "
                    "them. Put the old files back, or train again."
                )
            return self._from_pretrained(kind, self.name, **options)
        # Given a name, transformers asks the hub even with local_files_only, and retries if it is
        # offline. Given a folder, it makes do without a missing file. So note what was enough.
        snapshot = _hub_file(self.name, "config.json", self.revision).parent
        enough = cache_folder() / "downloads" / self.revision / f"{class_name}.json"
        if _has_all_files(snapshot, enough):
            return self._from_pretrained(kind, str(snapshot), **options)
        if "Model" in class_name and not any(snapshot.glob("*.safetensors")):
            progress.note(f"Downloading {self.name}.")
        loaded = self._from_pretrained(kind, self.name, revision=self.revision, **options)
        files = (path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*"))
        write_json(enough, sorted(files))
        return loaded

    def load_model(
        self, auto_class: str = "AutoModel", dtype: str = "float32", **options: Any
    ) -> Any:
        # A trainer's DeepSpeed ZeRO-3 would partition a reward's model too, which nothing gathers.
        with patch("transformers.integrations.deepspeed._hf_deepspeed_config_weak_ref", None):
            model, report = self.load(
                auto_class,
                use_safetensors=True,
                use_kernels=False,  # on CUDA, it would fetch code from the hub and run it
                dtype=dtype,
                output_loading_info=True,
                **options,
            )
        # transformers fills a gap with random numbers. No encoder here uses a bare pooler.
        if missing := sorted(k for k in report["missing_keys"] if not k.startswith("pooler.")):
            raise ModelError(
                f"{self.name} lacks weights that a {type(model).__name__} needs: "
                f"{name_some(missing, 3)}. Give a whole model."
            )
        return model.eval()

    def loading(self) -> AbstractContextManager[None]:
        return _loading(self.name)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around a call of its processor or its model, which can raise anything."""
        try:
            with transformers_silenced():
                yield
        except TellapartError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {_first_line(error)}"
            raise ModelError(f"The model {self.name} failed, with {cause}") from error

    def _from_pretrained(self, kind: str | type, place: str, **options: Any) -> Any:
        import transformers

        with _loading(self.name), transformers_silenced():
            loader: Any = getattr(transformers, kind) if isinstance(kind, str) else kind
            # Left open, transformers would offer to run code from the model's folder.
            return loader.from_pretrained(place, trust_remote_code=False, **options)


def _has_all_files(folder: Path, listing: Path) -> bool:
    try:
        return all((folder / name).exists() for name in json.loads(listing.read_bytes()))
    except (OSError, ValueError):
        return False


def _hub_file(name: str, file_name: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with _loading(name):
        cached = try_to_load_from_cache(name, file_name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        with transformers_silenced():
            return Path(hf_hub_download(name, file_name, revision=revision))


def _folder_hash(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.suffix in MODEL_FILES)
    hashes = (_file_hash(path, path.stat().st_size, path.stat().st_ctime_ns) for path in files)
    return hashlib.sha256(b"".join(hashes)).hexdigest()[:40]


@lru_cache(maxsize=256)
def _file_hash(path: Path, _size: int, _changed: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except (ModelError, DependencyError):
        raise
    except Exception as error:  # the hub client, transformers and safetensors share no base class
        if _is_gated(error):
            raise ModelError(
                f"The model {name} is gated. Accept its licence at https://huggingface.co/{name}, "
                "and then log in to that account with `hf auth login`, or set HF_TOKEN."
            ) from error
        if isinstance(error, ImportError) or "torchvision" in str(error).lower():
            raise DependencyError(f"Cannot load {name}: {' '.join(str(error).split())}") from error
        cause = _first_line(error).removesuffix(" Please do not set `use_safetensors=True`.")
        raise ModelError(
            f"Cannot load the model {name}: {cause}\nCheck the name and the connection to "
            "huggingface.co, or give a folder that holds the model as safetensors."
        ) from error


def _is_gated(error: BaseException | None) -> bool:
    """transformers raises an OSError from the hub client's error."""
    from huggingface_hub.errors import GatedRepoError

    return error is not None and (isinstance(error, GatedRepoError) or _is_gated(error.__cause__))


def _first_line(error: Exception) -> str:
    return str(error).strip().split("\n")[0]


@contextmanager
def transformers_silenced() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
