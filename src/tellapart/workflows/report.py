"""`tellapart report`."""

from collections.abc import Iterable
from pathlib import Path

from tellapart.data import Dataset
from tellapart.errors import ConfigError
from tellapart.report.page import write_report
from tellapart.scoring.bootstrap import RESAMPLES
from tellapart.scoring.comparison import read_comparison
from tellapart.scoring.inputs import CaptionSource, Similar
from tellapart.scoring.scores import Scores
from tellapart.storage import StrPath, refuse_to_overwrite
from tellapart.workflows.score import score_options


def make_report(
    data: Dataset | CaptionSource,
    results: CaptionSource,
    out: StrPath,
    *,
    similar: Similar = None,
    split: str | None = None,
    subset: bool = False,
    images: StrPath | None = None,
    metrics: str | Iterable[str] | None = None,
    judge: str | None = None,
    sample: int | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Scores:
    """Score systems, write one HTML file that shows them side by side, and return the scores.

    Args:
        data: The human captions: a dataset's folder, a caption file, or ``{id: [captions]}``.
        results: One system or several, as for ``score``. The first is the baseline.
        out: The HTML file to write.
        similar: Each image's similar images. By default they are found by CIDEr similarity.
        split: Use only this split. Results that cover exactly one split need not name it.
        subset: Use the images that all systems have, where otherwise a gap is an error.
        images: The folder of the images, if it is not the dataset's.
        metrics: As for ``score``. CIDEr and CIDErBtw are always there.
        judge: An image-text model, which adds recall and look-alike accuracy.
        sample: Show only this many sets, drawn at random. Fewer sets get sharper pictures.
        device: Where the judge runs.
        overwrite: Replace ``out`` if it exists.
    """
    refuse_to_overwrite(Path(out), overwrite)
    if sample is not None and sample < 1:
        raise ConfigError(f"--sample must be at least 1, not {sample}.")
    if metrics is not None:
        metrics = [*([metrics] if isinstance(metrics, str) else metrics), "ciderbtw"]
    options = score_options(locals() | {"bootstrap": RESAMPLES})
    given = read_comparison(data, results, options)
    scores = given.score(options)
    write_report(Path(out), given.dataset, given.systems, given.similar, scores, sample=sample)
    return scores
