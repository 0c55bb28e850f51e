"""Every message in the source, as every command would print it."""

import ast
import json
import re
from pathlib import Path

from typer.main import get_command

import tellapart
from tellapart.cli.advice import advice_for, flags_of
from tellapart.cli.main import app

SOURCE = Path(tellapart.__file__).parent
ROOT = get_command(app)


def commands(command=ROOT, words=()):
    if not getattr(command, "commands", None):
        yield words, flags_of(command)
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*words, word))


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*[a-z]", re.sub("`[^`]*`", "", text)))


def texts(node):
    """Strings, without docstrings and the arguments that other programs are run with."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(p.value if type(p) is ast.Constant else "X" for p in node.values)
    elif isinstance(node, ast.Constant):
        yield from [node.value] * (isinstance(node.value, str) and " " in node.value)
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts(child)


MESSAGES = [
    (path.relative_to(SOURCE).as_posix(), text)
    for path in SOURCE.rglob("*.py")
    if path.parent.name != "cli"
    for text in texts(ast.parse(path.read_bytes()))
    if flags_in(text)
]


def test_each_flag_in_a_message_exists():
    assert len(MESSAGES) > 40
    assert [(file, text) for file, text in MESSAGES if flags_in(text) - flags_of(ROOT)] == []


def test_no_command_advises_a_flag_that_it_lacks():
    for words, flags in commands():
        for _, text in MESSAGES:
            assert flags_in(advice_for(app, words, f"A cause. And {text}")) <= flags


def test_code_that_commands_share_gives_advice_after_the_cause():
    """The first sentence is always printed."""
    shared = ("core/", "data/", "models/", "scoring/", "similar/", "text/")
    advice = re.compile(r"(?i)\b(pass|give|use|try|add|name)\b[^.]*\s--[a-z]")
    raised = [
        (path.name, text)
        for path in SOURCE.rglob("*.py")
        if path.relative_to(SOURCE).as_posix().startswith(shared)
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and re.search("Error$|^warn$", ast.unparse(node.func))
        for argument in node.args[:1]
        for text in texts(argument)
    ]
    assert len(raised) > 100
    assert [one for one in raised if advice.search(one[1].split(". ")[0])] == []


def test_other_advice_stays():
    message = "It has --k. Rename it, or pass --subset. Or use --idf. Try `tellapart score --idf`."
    assert advice_for(app, ["score"], message) == message
    kept = "It has --k. Rename it. Try `tellapart score --idf`."
    assert advice_for(app, ["study", "serve"], message) == kept


def test_a_warning_is_fitted_to_the_command(command, tmp_path):
    (tmp_path / "references.json").write_text(json.dumps({1: ["a mug"], 2: ["a mug"]}))
    (tmp_path / "results.json").write_text(json.dumps({1: "a mug", 2: "a cup"}))
    files = tmp_path / "references.json", tmp_path / "results.json"
    assert "--save-idf" in command("score", *files).err
    said = command("report", *files, "--out", tmp_path / "report.html").err
    assert "Score more images together." in said
    assert "idf)" not in said
