import re
from pathlib import Path

import tellapart


def test_no_pattern_repeats_a_group_possessively():
    """Debian 12's Python 3.11.2 matches `(?:a)*+` wrongly. Write `(?>(?:a)*)`, which is equal."""
    found = [
        f"{path.name}:{number}"
        for path in Path(tellapart.__file__).parent.rglob("*.py")
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1)
        if re.search(r"\)[*+?]\+", line)
    ]
    assert found == []
