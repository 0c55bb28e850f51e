import re
import subprocess
import sys
from pathlib import Path

import tellapart


def test_the_api_page_lists_exactly_the_public_names():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text()
    listed = re.findall(r"^\| `(\w+)", page, re.MULTILINE)
    assert sorted(listed) == sorted(tellapart.__all__)
    assert all(getattr(tellapart, name) for name in listed)


def test_help_and_presets_need_no_torch():
    program = (
        "import sys\n"
        "from tellapart.cli.main import app\n"
        "for arguments in ['--help'], ['run', '--help'], ['presets', 'default']:\n"
        "    app(arguments, standalone_mode=False)\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0
