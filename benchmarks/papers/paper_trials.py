"""Trains, captions and scores one row of `paper_rows`."""

from collections import Counter
from dataclasses import replace

import tellapart
from benchmarks.papers.paper_rows import ROWS, SELF_RETRIEVAL, TABLES, TEXT_R1
from benchmarks.quality.sentence_vectors import ReferenceJudge
from tellapart.core.config.recipe import Recipe
from tellapart.core.config.schema import FeaturesConfig
from tellapart.data import as_results, write_results
from tellapart.models.devices import in_precision
from tellapart.models.judges import LikelihoodJudge
from tellapart.models.rerank import captions_of
from tellapart.scoring.bootstrap import RESAMPLES
from tellapart.scoring.scorer import ScoreOptions
from tellapart.scoring.seeds import score_seeds
from tellapart.training.data import digest
from tellapart.training.experiment import RECALL, judge_of

# One beam width lets TDA share UpDown's cross-entropy stage.
SCALED_DOWN = {"fit_to_data": True, "features": FeaturesConfig().model_dump(), "decoding.beam": 3}
SELF_RETRIEVAL_POOL = 200  # it costs a pass for every caption and image


class Trial:
    def __init__(self, name, job, settings):
        """``job`` has what all rows share: the features, and the evaluation's sets and judge."""
        self.name, self.row, self.job, self.settings = name, ROWS[name], job, settings
        corpus = job.data.corpus
        recipe = Recipe.load(self.row.preset, overrides=SCALED_DOWN | settings | self.row.settings)
        config = recipe.fitted_to(len(corpus.captions), list(map(len, corpus.sentences)))
        self.config = config.as_baseline() if self.row.plain else config

    def model(self, repeat=0):
        job = replace(self.job, data=replace(self.job.data, config=self.config), repeat=repeat)
        return job.train(job.named(self.name), self.config)[0]

    def captions(self, repeat):
        job, split = replace(self.job, repeat=repeat), self.row.split
        key = digest(self.config.model_dump(exclude_defaults=True))
        path = job.work.parent / split / f"{job.named(self.name)}-{key}.json"
        if not path.exists():
            write_results(path, captions_of(self.model(repeat), job.data.features_of(split)))
        return as_results(path)

    def result(self, metrics):
        data, row, keys = self.job.data, self.row, metrics.split(",")
        pool, similar = data.dataset.split(row.split), self.job.sets(row.split, data.config)
        trials = [Trial(row.baseline, self.job, self.settings)] if row.baseline else []
        systems = {t.name: [*map(t.captions, range(row.seeds))] for t in (*trials, self)}

        def scored(keys, judge):
            options = ScoreOptions(similar, metrics=keys, judge=judge, bootstrap=RESAMPLES)
            return score_seeds(pool, systems, options)

        own_keys = [key for key in keys if key != TEXT_R1]
        scores = scored(own_keys, judge_of(data, pool) if set(keys) & set(RECALL) else None)
        result = {"signature": scores.signature} | scores[self.name].to_dict()
        if TEXT_R1 in keys:
            by_text = scored(["r1"], ReferenceJudge(pool))[self.name].to_dict()
            for part in by_text.keys() - {"name", "images"}:
                result[part][TEXT_R1] = by_text[part]["r1"]
        first = systems[self.name][0]
        if self.name in TABLES[SELF_RETRIEVAL]:
            result["self_retrieval"] = self._self_retrieval(pool, first)
        return result | {"words_by_frequency": words_by_frequency(first.values())}

    def _self_retrieval(self, pool, captions):
        images = pool.ids[:SELF_RETRIEVAL_POOL]
        features = self.job.data.features.select(images)
        judge = LikelihoodJudge(self.name, self.model(), features)
        parts = [{image: part[image] for image in images} for part in (pool.references, captions)]
        with in_precision(self.config.precision, features.device):
            return dict(tellapart.score(*parts, metrics=RECALL, judge=judge))


def words_by_frequency(captions):
    """For DCR's Figure 4: each frequency, and how many words have it."""
    counts = Counter(word for caption in captions for word in tellapart.tokenize(caption))
    return sorted(Counter(counts.values()).items())
