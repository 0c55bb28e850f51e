"""`tellapart report`."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from tellapart.api.score import checker_opener, judge_opener, split_inputs
from tellapart.core.config import SIGLIP
from tellapart.core.errors import ConfigError, DependencyError
from tellapart.core.storage import StrPath, check_outputs
from tellapart.data import Dataset, Reading
from tellapart.scoring.appraisal import appraise
from tellapart.scoring.bootstrap import RESAMPLES
from tellapart.scoring.comparison import read_comparison
from tellapart.scoring.inputs import CaptionSource, Similar
from tellapart.scoring.objects import ObjectSource
from tellapart.scoring.scorer import ScoreOptions
from tellapart.scoring.scores import Scores
from tellapart.web.report.page import write_report


def make_report(
    data: Dataset | CaptionSource | None = None,
    results: CaptionSource | None = None,
    out: StrPath | None = None,
    *,
    similar: Similar = None,
    split: str | None = None,
    subset: bool = False,
    images: StrPath | None = None,
    metrics: str | Iterable[str] | None = None,
    judge: str | None = None,
    sample: int | None = None,
    show: str | int | Iterable[str | int] = (),
    device: str = "auto",
    overwrite: bool = False,
    no_references: bool = False,
    objects: ObjectSource | None = None,
    synonyms: StrPath | None = None,
    strip_tags: bool = True,
    id_field: str | None = None,
    reference_field: str | None = None,
    result_field: str | None = None,
    encoding: str | None = None,
) -> Scores:
    """Score systems, write a page or a figure that shows them side by side, and return the scores.

    The arguments from ``no_references`` on are those of ``score``.

    Args:
        data: The human captions: a dataset's folder, a caption file, or ``{id: [captions]}``.
        results: One system or several, as for ``score``. The first is the baseline.
        out: The file to write: ``.html``, or with ``show``, ``.pdf`` or ``.svg``.
        similar: Each image's similar images. By default they are found by CIDEr similarity.
        split: Use only this split. Results that cover exactly one split need not name it.
        subset: Use the images that all systems have, where otherwise a gap is an error.
        images: The folder of the images, if it is not the dataset's.
        metrics: As for ``score``. With references, CIDEr, CIDErBtw and CIDEr-pick are always there.
        judge: An image-text model, which adds recall and look-alike accuracy.
        sample: Show only this many sets, drawn at random. Fewer sets get sharper pictures.
        show: The images of a figure, by id or file name.
        device: Where the judge runs.
        overwrite: Replace ``out`` if it exists.
    """
    if out is None:
        raise ConfigError("Give the file to write, as out=.")
    shown = [str(image) for image in ([show] if isinstance(show, str | int) else show)]
    if Path(out).suffix.lower() not in ((".pdf", ".svg") if shown else (".html", ".htm")):
        raise ConfigError(
            f"Cannot write {out}: a report ends in .html, and a figure, whose images --show names, "
            "in .pdf or .svg."
        )
    if shown and find_spec("matplotlib") is None:
        raise DependencyError("A figure needs matplotlib: pip install 'tellapart[figure]'")
    if sample is not None and sample < 1:
        raise ConfigError(f"--sample must be at least 1, not {sample}.")
    inputs = [data, results, similar, images, judge, objects, synonyms]
    check_outputs({"report": out}, inputs, overwrite)
    if metrics is not None and not no_references:
        metrics = [*([metrics] if isinstance(metrics, str) else metrics), "ciderbtw", "cider_pick"]
    if no_references and images is not None:
        judge = judge or SIGLIP
    options = ScoreOptions(
        similar=similar,
        metrics=metrics,
        split=split,
        subset=subset,
        judge=judge,
        images=images,
        bootstrap=RESAMPLES,
        no_references=no_references,
        objects=objects,
        synonyms=synonyms,
        strip_tags=strip_tags,
        reading=Reading(id_field, reference_field, result_field, encoding),
        open_judge=judge_opener(device),
        open_checker=checker_opener(device),
    )
    given = read_comparison(*split_inputs(data, results, no_references), options)
    check_outputs({"report": out}, [given.dataset], overwrite)
    if shown:
        from tellapart.web.report.figure import write_figure

        write_figure(Path(out), given, shown)
        return given.score(options)
    scores = given.score(options)
    write_report(Path(out), appraise(given, scores), sample=sample)
    return scores
