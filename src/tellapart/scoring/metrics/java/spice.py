"""SPICE 1.0 (Anderson et al., 2016), by the official jar and the user's own CoreNLP."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from tellapart.core import progress
from tellapart.core.errors import DependencyError, name_some
from tellapart.scoring.corpus import Candidates
from tellapart.scoring.metrics.base import PERCENT, Metric, minor
from tellapart.scoring.metrics.java.running import (
    INSTALL_JARS,
    find_java,
    java_version,
    packaged_file,
    run_java,
    scratch_folder,
)
from tellapart.text.ngrams.ragged import Floats

_CORENLP_JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")
# The jar is built for Java 8, and writes its results through a JavaScript engine that 15 removed.
_JAVA_VERSIONS = range(8, 15)
# The jar is silent until it has parsed every caption, so its time limit grows with their number.
_START_SECONDS, _SECONDS_PER_CAPTION = 600.0, 1.0


def spice_scores(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> Floats:
    """Each candidate's F-score in 0..1; SPICE is their mean. Captions are space-joined tokens."""
    images = [
        {"image_id": row, "test": candidate, "refs": list(its_references)}
        for row, (candidate, its_references) in enumerate(zip(candidates, references, strict=True))
    ]
    java, jars = _find_spice()
    captions = len(candidates) + sum(map(len, references))
    progress.note(f"SPICE is parsing {captions:,} captions.")
    with scratch_folder("SPICE") as folder:
        given, scored = folder / "captions.json", folder / "scores.json"
        given.write_text(json.dumps(images), encoding="ascii")
        program = ["-Xmx8G", "-cp", os.pathsep.join(map(str, jars)), "edu.anu.spice.SpiceScorer"]
        run_java(
            java,
            [*program, str(given), "-out", str(scored), "-silent"],
            name="SPICE",
            patience=_START_SECONDS + _SECONDS_PER_CAPTION * captions,
        )
        return _read_scores(scored, len(images))


def _find_spice() -> tuple[str, list[Path]]:
    """Java and the class path, or one error that names everything that is missing."""
    missing = []
    jar = packaged_file("spice/spice-1.0.jar")
    if jar is None:
        missing.append(f"the SPICE 1.0 jar ({INSTALL_JARS})")

    # pycocoevalcap keeps CoreNLP in spice/lib, so whoever has run its SPICE has the files there.
    chosen = os.environ.get("TELLAPART_CORENLP")
    folder = Path(chosen).expanduser().absolute() if chosen else jar and jar.parent / "lib"
    corenlp = [Path(folder or "", name) for name in _CORENLP_JARS]
    if absent := [path.name for path in corenlp if not (folder and os.access(path, os.R_OK))]:
        missing.append(
            f"Stanford CoreNLP 3.6.0 (found no {' or '.join(absent)}"
            f"{f' in {folder}' if folder else ''}: unpack stanford-corenlp-full-2015-12-09.zip "
            "and set TELLAPART_CORENLP to its folder)"
        )

    home = os.environ.get("TELLAPART_SPICE_JAVA_HOME")
    java = find_java(home)
    version = java_version(java) if java else None
    if version not in _JAVA_VERSIONS:
        found = f"{java} is Java {version}" if java else f"found no java in {home or 'the PATH'}"
        missing.append(f"Java 8 to 14 ({found}: set TELLAPART_SPICE_JAVA_HOME to such a Java)")

    if missing or java is None or jar is None:
        raise DependencyError(f"SPICE needs {'; and '.join(missing)}.")
    # The jar's manifest adds its other libraries, which ship beside it.
    return java, [*corenlp, jar]


def _read_scores(path: Path, images: int) -> Floats:
    try:
        results = json.loads(path.read_bytes())
        by_row = {result["image_id"]: result["scores"]["All"]["f"] for result in results}
        scores = np.array([by_row.get(row) for row in range(images)], dtype=np.float64)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise DependencyError(f"SPICE ended without readable results ({error!r}).") from error
    if len(unscored := np.flatnonzero(np.isnan(scores))):
        raise DependencyError(f"SPICE gave no score for caption {name_some(unscored + 1)}.")
    return scores


class Spice(Metric):
    columns: ClassVar = {
        "spice": minor(
            "SPICE",
            "objects and relations shared with the references",
            needs=("references", "java"),
        )
    }

    def values(self, candidates: Candidates) -> ArrayLike:
        return PERCENT * spice_scores(candidates.joined(), candidates.references.joined())

    def signature(self) -> dict[str, object]:
        return {"spice": "1.0"}
