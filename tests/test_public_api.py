import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

from typer.main import get_command

import tellapart
from tellapart import extend
from tellapart.cli.main import app
from tellapart.integrations import pycocoevalcap, trl

PINNED = Path(__file__).with_name("public_api.txt")
PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")


def called(name, function):
    signature = inspect.signature(function)
    bare = [one.replace(annotation=one.empty) for one in signature.parameters.values()]
    return f"{name}{inspect.Signature(bare)}"


def python_surface():
    for module in tellapart, extend, pycocoevalcap, trl:
        for name in module.__all__:
            member, path = getattr(module, name), f"{module.__name__}.{name}"
            # Users get the package's own classes from its functions, and do not construct them.
            is_called = inspect.isfunction(member) or module not in (tellapart, extend)
            yield called(path, member) if is_called else path


def command_surface(command, name="tellapart"):
    yield " ".join([name, *(parameter.opts[0] for parameter in command.params)])
    for verb, subcommand in getattr(command, "commands", {}).items():
        yield from command_surface(subcommand, f"{name} {verb}")


def test_signatures_and_flags_are_the_pinned_ones():
    """Additions go into public_api.txt. Nothing that a release has may leave it."""
    surface = [*python_surface(), *command_surface(get_command(app))]
    assert surface == PINNED.read_text().splitlines()


def test_the_api_page_lists_exactly_the_public_names():
    listed = re.findall(r"^\| `(\w+)", PAGE, re.MULTILINE)
    assert sorted(listed) == sorted(tellapart.__all__)


def test_the_listed_members_of_the_classes_exist():
    members = 0
    for name, row in re.findall(r"^\| `([A-Z]\w+)` \|(.*)", PAGE, re.MULTILINE):
        public = getattr(tellapart, name)
        for member in re.findall(r"`(\w+)", row):
            assert hasattr(public, member) or member in inspect.get_annotations(public)
            members += 1
    assert members


def test_help_and_presets_need_no_torch():
    program = (
        "import sys\n"
        "from tellapart.cli.main import app\n"
        "for arguments in ['--help'], ['run', '--help'], ['presets', 'default']:\n"
        "    app(arguments, standalone_mode=False)\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


def test_no_module_hides_a_public_name():
    """Once imported, a module `demo` would take the place of the function."""
    modules = {module.name for module in pkgutil.iter_modules(tellapart.__path__)}
    assert "scoring" in modules
    assert modules.isdisjoint(tellapart.__all__)
