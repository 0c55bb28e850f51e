"""Trains, captions and scores one row of `paper_rows`."""

from collections import Counter
from dataclasses import replace
from functools import cached_property

import tellapart
from benchmarks.paper_rows import COMPARED, ROWS, SELF_RETRIEVAL, TABLES, TEXT_R1
from benchmarks.sentence_vectors import ReferenceJudge
from tellapart.captioning.choosing import captions_of
from tellapart.compute.devices import in_precision
from tellapart.config.recipe import Recipe
from tellapart.config.schema import FeaturesConfig
from tellapart.data import as_results, write_results
from tellapart.judges import LikelihoodJudge
from tellapart.scoring.bootstrap import RESAMPLES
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

    @cached_property
    def model(self):
        own = replace(self.job, data=replace(self.job.data, config=self.config))
        return own.train(self.name, self.config)[0]

    def captions(self, split):
        key = digest(self.config.model_dump(exclude_defaults=True))
        path = self.job.work.parent / split / f"{self.name}-{key}.json"
        if not path.exists():
            write_results(path, captions_of(self.model, self.job.data.features_of(split)))
        return as_results(path)

    def result(self, metrics):
        materials, split = self.job.data, self.row.split
        pool, captions = materials.dataset.split(split), self.captions(split)
        shared = {"similar": self.job.sets(split, materials.config), "bootstrap": RESAMPLES}
        shared["judge"] = judge_of(materials, pool)
        scores = tellapart.score(pool, captions, metrics=metrics, **shared)
        result = {"signature": scores.signature, "scores": dict(scores)}
        systems = {"own": captions}
        if self.row.baseline:
            baseline = Trial(self.row.baseline, self.job, self.settings).captions(split)
            systems = {"baseline": baseline} | systems
        paired = tellapart.score(pool, systems, metrics=COMPARED, **shared)["own"]
        result["differences"] = paired.differences
        result["difference_intervals"] = paired.difference_intervals
        if self.config.listener.reader == "bag":  # it reads the features of the judge's own tower
            shared["judge"] = ReferenceJudge(pool)
            by_text = tellapart.score(pool, systems, metrics="r1", **shared)["own"]
            result["scores"][TEXT_R1] = by_text["r1"]
            if self.row.baseline:
                result["differences"][TEXT_R1] = by_text.differences["r1"]
                result["difference_intervals"][TEXT_R1] = by_text.difference_intervals["r1"]
        if self.name in TABLES[SELF_RETRIEVAL]:
            result["self_retrieval"] = self._self_retrieval(pool, captions)
        return result | {"words_by_frequency": words_by_frequency(captions.values())}

    def _self_retrieval(self, pool, captions):
        images = pool.ids[:SELF_RETRIEVAL_POOL]
        features = self.job.data.features.select(images)
        judge = LikelihoodJudge(self.name, self.model, features)
        parts = [{image: part[image] for image in images} for part in (pool.references, captions)]
        with in_precision(self.config.precision, features.device):
            return dict(tellapart.score(*parts, metrics=RECALL, judge=judge))


def words_by_frequency(captions):
    """For DCR's Figure 4: each frequency, and how many words have it."""
    counts = Counter(word for caption in captions for word in tellapart.tokenize(caption))
    return sorted(Counter(counts.values()).items())
