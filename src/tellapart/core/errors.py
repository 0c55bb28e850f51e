"""The errors and the warning that tellapart raises."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# With line separators, marks that reorder text, and the bytes of names that are not UTF-8.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class TellapartError(Exception):
    """A problem that the user can mend; the message names the cause and the mend."""


class DataError(TellapartError):
    """Captions, results, similar sets or images that cannot be used as given."""


class ConfigError(TellapartError):
    """A setting, option or preset that is unknown or out of range."""


class ModelError(TellapartError):
    """A model that cannot be fetched, opened or trained."""


class DivergedError(ModelError):
    """A loss or a weight that is no longer a number."""


class OutputError(TellapartError):
    """A file or folder that cannot be written, or that holds something else already."""


class DependencyError(TellapartError):
    """A program or an optional package that is missing or has failed."""


class TellapartWarning(UserWarning):
    """Something was skipped or looks wrong, and the work went on."""


# What the slim install lacks.
_MODEL_PACKAGES = ("huggingface_hub", "safetensors", "tensorboard", "torch", "transformers")


@contextmanager
def needing_models() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _MODEL_PACKAGES:
            raise
        raise DependencyError(
            f"This needs a model, and {error.name} is not installed. Install the whole of "
            "tellapart: `pip install .` in its clone, or its git URL without #subdirectory=slim."
        ) from error


def warn(message: str) -> None:
    warnings.warn(message, TellapartWarning, stacklevel=3)


def name_some(items: Iterable[object], most: int = 5) -> str:
    """List the first few items for a message: ``a, b, c and 12 more``."""
    names = [str(item) for item in items]
    shown = ", ".join(map(visible, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def visible(text: str, keep: str = "") -> str:
    """Text that a terminal shows and does not obey: an escape becomes ``\\x1b``."""
    return _CONTROL.sub(lambda c: c[0] if c[0] in keep else ascii(c[0])[1:-1], text)


def cause_of(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)
