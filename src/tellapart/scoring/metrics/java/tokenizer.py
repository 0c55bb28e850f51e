"""Stanford's PTBTokenizer itself, run as pycocoevalcap runs it."""

from collections.abc import Sequence

from tellapart.core.errors import DependencyError
from tellapart.scoring.metrics.java.running import java_and_jar, run_java

_PROGRAM = ("edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase")
_DROPPED = frozenset(["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])
_PATIENCE_SECONDS = 300.0


def tokenized_by_the_jar(texts: Sequence[str]) -> list[list[str]]:
    """A line break is a space here: the jar would give the rest to the next caption."""
    java, jar = java_and_jar("The tokenizer ptb-java", "tokenizer/stanford-corenlp-3.4.1.jar")
    lines = [" ".join(text.splitlines()) for text in texts]
    arguments = ["-cp", jar, *_PROGRAM]
    out, _ = run_java(java, arguments, name="PTBTokenizer", patience=_PATIENCE_SECONDS, lines=lines)
    answers = out.removesuffix("\n").split("\n")
    if len(answers) != len(texts):
        raise DependencyError(
            f"PTBTokenizer gave {len(answers):,} lines for {len(texts):,} captions."
        )
    return [[token for token in line.split() if token not in _DROPPED] for line in answers]
