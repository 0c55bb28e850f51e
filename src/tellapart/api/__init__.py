"""What the command line and the Python API both call: check, open the models, call a feature."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")


def called_with(function: Callable[..., T], arguments: Mapping[str, Any], **more: Any) -> T:
    """Pass on those of a verb's ``arguments`` that a function, or a class of options, takes."""
    names = inspect.signature(function).parameters
    return function(**{name: value for name, value in arguments.items() if name in names} | more)
