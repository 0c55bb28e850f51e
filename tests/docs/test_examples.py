"""Runs the code blocks of the docs, and the examples of --help, on generated data."""

import re
import shlex
import shutil
import tomllib
from itertools import dropwhile
from pathlib import Path

import pytest
import uvicorn
from typer.main import get_command

import tellapart
from tellapart.cli.main import app
from tellapart.core.config.recipe import Recipe
from tellapart.core.config.table import Table
from tellapart.data import read_dataset

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]

pytestmark = pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")


def blocks(*languages):
    for page in PAGES:
        text = page.read_text("utf-8")
        for block in re.finditer(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            if block[1] in languages:
                line = text.count("\n", 0, block.start()) + 1
                yield pytest.param(block[2], id=f"{page.name}:{line}")


def help_texts(command):
    yield pytest.param(command.help, id=command.name or "tellapart")
    for verb in getattr(command, "commands", {}).values():
        yield from help_texts(verb)


def lines_of(script):
    return [shlex.split(line, comments=True) for line in script.replace("\\\n", "").splitlines()]


def expanded(word):
    """As in a shell, a wildcard that matches nothing stays as it is."""
    matches = Path().glob(word) if re.search(r"[*?[]", word) else []
    return sorted(map(str, matches)) or [word]


@pytest.fixture
def shell(workspace, command, monkeypatch, mock_endpoint):
    """Runs a `tellapart` line in this process; test_processes.py tries the launchers."""
    monkeypatch.setattr(uvicorn.Server, "run", lambda *_: None)
    monkeypatch.setattr("webbrowser.open", lambda _link: None)

    def run(words):
        arguments = list(dropwhile(lambda word: word != "tellapart", words))[1:]
        arguments = [word.removeprefix("../shared/data/") for word in arguments]
        arguments = [path for word in arguments for path in expanded(word)]
        if ">" in arguments:
            arguments = arguments[: arguments.index(">")]
        if "--endpoint" in arguments:
            arguments[arguments.index("--endpoint") + 1] = mock_endpoint
        if "--out" in arguments:
            out = Path(arguments[arguments.index("--out") + 1])
            shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
        # The jars take half a minute to start, and have tests of their own.
        arguments = [re.sub(r"\b(meteor|spice)$", "rouge", word) for word in arguments]
        outcome = command(*arguments, *(["--port=0"] if "serve" in arguments else []))
        assert outcome.code == 0, f"{shlex.join(words)}\n{outcome.err}"

    return run


@pytest.mark.slow
@pytest.mark.parametrize("script", list(blocks("sh")))
def test_commands(script, shell):
    for words in lines_of(script):
        words = list(dropwhile(lambda word: "=" in word, words))
        if "tellapart" in words:
            shell(words)
        elif words[0] == "make":
            assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
        elif words[0] == "pip":
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            extras = re.findall(r"\w+", words[2])
            assert set(extras) <= set(project["optional-dependencies"])
        elif words[0] == "python":  # a benchmark, which takes minutes or hours
            file = f"{words[2].replace('.', '/')}.py" if words[1] == "-m" else words[1]
            source = (ROOT / file).read_text()
            assert all(f'"{word}"' in source for word in words if word.startswith("--"))
        else:
            assert words[0] in ("cd", "export", "source")


@pytest.mark.slow
@pytest.mark.parametrize("text", list(help_texts(get_command(app))))
def test_help_shows_examples_that_run(text, shell):
    examples = re.findall(r"^\s*(tellapart .*)", text, re.MULTILINE)
    assert examples
    for example in examples:
        shell(shlex.split(example))


@pytest.mark.slow
@pytest.mark.parametrize("program", list(blocks("python")))
def test_snippets(program, workspace):
    names = {"tellapart": tellapart}
    exec(program, names)
    assert set(names) > {"tellapart", "__builtins__"}


@pytest.mark.parametrize("text", list(blocks("toml")))
def test_recipes(text, tmp_path):
    (tmp_path / "recipe.toml").write_text(text)
    if "[rows." in text:
        rows = Table.load(tmp_path / "recipe.toml").rows.values()
        assert len({row.recipe.config().model_dump_json() for row in rows}) == text.count("[rows.")
    else:
        assert Recipe.load(file=tmp_path / "recipe.toml").config() != Recipe.load().config()


@pytest.mark.parametrize("text", list(blocks("csv")))
def test_tables(text, tmp_path):
    (tmp_path / "captions.csv").write_text(text)
    examples = read_dataset(tmp_path / "captions.csv").examples
    assert sum(len(example.captions) for example in examples) == text.count("\n") - 1


def test_every_block_names_its_language():
    assert not list(blocks("", "console", "pycon"))  # nothing would run these


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
