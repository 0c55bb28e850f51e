"""The library's messages serve several commands, so each keeps only the advice that it can take."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from typer import Typer
from typer.main import get_command

_FLAG = re.compile(r"`[^`]*`|(?<![\w-])(--[a-z][a-z-]*)")  # another command's stand in backticks
_command_of = cache(get_command)


def flags_of(command: Any) -> set[str]:
    """With those of its subcommands."""
    own = {flag for option in command.params for flag in [*option.opts, *option.secondary_opts]}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


def advice_for(app: Typer, arguments: Sequence[str], message: str) -> str:
    """The first sentence gives the cause, and stays. Later ones may offer choices after ", or"."""
    if "--" not in message:
        return message
    command = root = _command_of(app)
    for word in arguments[:2]:
        command = getattr(command, "commands", {}).get(word, command)
    lacking = flags_of(root) - flags_of(command)
    kept, *sentences = re.split(r"(?<=\.)(?= [A-Z]|\n)", message)
    for sentence in sentences:
        first, *others = sentence.split(", or ")
        if lacking.isdisjoint(_FLAG.findall(first)):
            others = [one for one in others if lacking.isdisjoint(_FLAG.findall(one))]
            kept += ", or ".join([first, *others])
            kept += "." * (sentence.endswith(".") and not kept.endswith("."))
    return kept
