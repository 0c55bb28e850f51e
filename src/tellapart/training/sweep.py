"""The work of `sweep`: each row of a table is trained over seeds, and all are scored."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tellapart.core import progress
from tellapart.core.config.stage_settings import idle_settings
from tellapart.core.config.table import Table
from tellapart.core.errors import OutputError, warn
from tellapart.core.storage import write_json
from tellapart.data import as_results, write_results
from tellapart.models import distributed
from tellapart.models.captioners.folder import TrainedModel, is_finished
from tellapart.models.rerank import captions_of
from tellapart.scoring.bootstrap import RESAMPLES
from tellapart.scoring.metrics import RETRIEVAL, keys_named
from tellapart.scoring.scorer import ScoreOptions, score_systems
from tellapart.scoring.scores import Scores, SystemScores
from tellapart.scoring.sources import Seeds
from tellapart.training.data import digest
from tellapart.training.experiment import REPORTED, judge_of
from tellapart.training.job import Job
from tellapart.training.self_retrieval import own_ranks, score_ranks


@dataclass(frozen=True)
class Trial:
    """One row at one seed. Its folder is named by its settings, so nothing in it can go stale."""

    job: Job
    folder: Path

    def model(self) -> TrainedModel:
        if all(distributed.all_gather([is_finished(self.folder)])):
            return TrainedModel.load(self.folder, self.job.data.features.device)
        return self.job.train(self.folder.name, self.job.data.config, self.folder)[0]

    def captions(self, split: str) -> dict[str, str]:
        path = self.folder / f"captions-{split}.json"
        if all(distributed.all_gather([path.exists()])):
            return as_results(path)
        found = captions_of(self.model(), self.job.data.features_of(split))
        distributed.on_first(lambda: write_results(path, found))
        return found


def train_rows(job: Job, table: Table, out: Path, seeds: int) -> Scores:
    """``job`` has what all rows share: the features, the similar sets and the judge."""
    if (out / "models").exists() or is_finished(out):
        raise OutputError(f"{out} holds the results of `run` or `train`. Give another --out.")
    pool, config = job.data.dataset.split(table.split), job.data.config
    # These come first, so that a wrong name does not cost a training run.
    keys = keys_named([*(table.metrics or REPORTED), *config.evaluation.metrics])
    similar = job.sets(table.split, config)
    needs_judge = keys & {*RETRIEVAL, "clipscore"} and not table.self_retrieval
    judge = judge_of(job.data, pool) if needs_judge else None
    trials = {name: _trials(job, table, name, seeds) for name in table.rows}
    captions: dict[str, Seeds] = defaultdict(Seeds)
    for repeat in range(seeds):  # seed by seed, so that fewer --seeds give a table sooner
        for name, own in trials.items():
            captions[name].append(own[repeat].captions(table.split))

    if table.self_retrieval:
        images = job.data.features.select(pool.ids[: table.self_retrieval])
        ranks = {
            name: [own_ranks(t.model(), images, t.captions(table.split)) for t in own]
            for name, own in trials.items()
        }
        scores = _scored(table, lambda names: score_ranks({n: ranks[n] for n in names}, images))
    else:
        options = ScoreOptions(similar, metrics=keys, judge=judge, bootstrap=RESAMPLES)
        scores = _scored(
            table, lambda names: score_systems(pool, {n: captions[n] for n in names}, options)
        )

    def write() -> None:
        for earlier in out.glob("captions/*.json"):  # copies; the rows' folders keep them
            earlier.unlink()
        for name, own in trials.items():
            for trial, found in zip(own, captions[name], strict=True):
                write_results(out / "captions" / f"{trial.job.named(name)}.json", found)
        similar.save(out / "similar.json")
        write_json(out / "scores.json", scores.to_dict())

    distributed.on_first(write)
    progress.note(f"Models, captions and scores are in {out}.")
    return scores


def _trials(job: Job, table: Table, name: str, seeds: int) -> list[Trial]:
    corpus = job.data.corpus
    lengths = list(map(len, corpus.sentences))
    config = table.rows[name].recipe.fitted_to(len(corpus.captions), lengths)
    own = job.with_config(config)
    for message in idle_settings(config, len(corpus.captions), len(corpus.sentences)):
        warn(f"Row {name}: {message}")
    if config.similar != job.data.config.similar:
        own.sets("train", config)  # a missing file or image should not wait for its row
    key = digest(job.data.fingerprint, config.model_dump(exclude_defaults=True), own.sets_digest)
    jobs = [replace(own, repeat=repeat) for repeat in range(seeds)]
    return [Trial(one, job.work.parent / "rows" / f"{one.named(name)}-{key[:8]}") for one in jobs]


def _scored(table: Table, score: Callable[[Sequence[str]], Scores]) -> Scores:
    """Each row against its own baseline, with the paper's figures as a group."""
    found: dict[str, SystemScores] = {}
    # In the table's order, so that a row meets its own baseline before it serves as one.
    for baseline in filter({row.against for row in table.rows.values()}.__contains__, table.rows):
        others = [n for n, row in table.rows.items() if row.against == baseline and n != baseline]
        scores = score([baseline, *others])
        found = {system.name: system for system in scores.systems} | found
    for name, row in table.rows.items():
        if row.against not in (name, next(iter(table.rows))):
            found[name] = replace(found[name], against=row.against)
        if row.published:
            found[name].groups["paper"] = SystemScores(name, 0, row.published)
    return replace(scores, systems=[found[name] for name in table.rows])
