"""Train, measure and run image captioners whose captions tell similar images apart.

The names in ``__all__`` are the public API. Each loads on first use, so scoring needs no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tellapart.core.errors import (
    ConfigError,
    DataError,
    DependencyError,
    ModelError,
    OutputError,
    TellapartError,
    TellapartWarning,
    needing_models,
)
from tellapart.core.version import __version__

if TYPE_CHECKING:
    from tellapart.api.caption import caption, check_captions
    from tellapart.api.dcr import dcr_weights, similar_references
    from tellapart.api.features import extract_features
    from tellapart.api.presets import preset_toml, presets
    from tellapart.api.report import make_report
    from tellapart.api.review import review
    from tellapart.api.score import idf_table, score
    from tellapart.api.similar import find_similar
    from tellapart.api.study import create_study, serve_study, study_links, study_results
    from tellapart.api.train import demo, run, sweep, train
    from tellapart.captioning.verdicts import Captions, Verdict
    from tellapart.scoring.scores import Scores
    from tellapart.similar import SimilarSets
    from tellapart.text.ngrams import IdfTable
    from tellapart.text.tokenizer import tokenize

_HOMES = {
    "Captions": "captioning.verdicts",
    "IdfTable": "text.ngrams",
    "Scores": "scoring.scores",
    "SimilarSets": "similar",
    "Verdict": "captioning.verdicts",
    "caption": "api.caption",
    "check_captions": "api.caption",
    "create_study": "api.study",
    "dcr_weights": "api.dcr",
    "demo": "api.train",
    "extract_features": "api.features",
    "find_similar": "api.similar",
    "idf_table": "api.score",
    "make_report": "api.report",
    "preset_toml": "api.presets",
    "presets": "api.presets",
    "review": "api.review",
    "run": "api.train",
    "score": "api.score",
    "serve_study": "api.study",
    "similar_references": "api.dcr",
    "study_links": "api.study",
    "study_results": "api.study",
    "sweep": "api.train",
    "tokenize": "text.tokenizer",
    "train": "api.train",
}

__all__ = [
    "Captions",
    "ConfigError",
    "DataError",
    "DependencyError",
    "IdfTable",
    "ModelError",
    "OutputError",
    "Scores",
    "SimilarSets",
    "TellapartError",
    "TellapartWarning",
    "Verdict",
    "__version__",
    "caption",
    "check_captions",
    "create_study",
    "dcr_weights",
    "demo",
    "extract_features",
    "find_similar",
    "idf_table",
    "make_report",
    "preset_toml",
    "presets",
    "review",
    "run",
    "score",
    "serve_study",
    "similar_references",
    "study_links",
    "study_results",
    "sweep",
    "tokenize",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tellapart' has no attribute {name!r}")
    with needing_models():
        return getattr(import_module(f"tellapart.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
