"""What lets a reward that has loaded its model be sent to another process."""

from functools import cached_property
from typing import Any


class PicklesWithoutModel:
    """Leaves each cached property out of a pickle. The copy loads it again on first use."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }
