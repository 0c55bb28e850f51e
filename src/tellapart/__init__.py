"""Train, measure and run image captioners whose captions tell similar images apart.

The names in ``__all__`` are the public API. Each loads on first use, so scoring needs no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tellapart.errors import (
    ConfigError,
    DataError,
    DependencyError,
    ModelError,
    OutputError,
    TellapartError,
    TellapartWarning,
    needing_models,
)
from tellapart.version import __version__

if TYPE_CHECKING:
    from tellapart.captioning.verdicts import Captions, Verdict
    from tellapart.ngrams import IdfTable
    from tellapart.scoring.scores import Scores
    from tellapart.similar import SimilarSets
    from tellapart.text.tokenizer import tokenize
    from tellapart.workflows.caption import caption, check_captions
    from tellapart.workflows.dcr import dcr_weights, similar_references
    from tellapart.workflows.features import extract_features
    from tellapart.workflows.presets import preset_toml, presets
    from tellapart.workflows.report import make_report
    from tellapart.workflows.score import idf_table, score
    from tellapart.workflows.similar import find_similar
    from tellapart.workflows.study import create_study, serve_study, study_results
    from tellapart.workflows.train import demo, run, train

_HOMES = {
    "Captions": "captioning.verdicts",
    "IdfTable": "ngrams",
    "Scores": "scoring.scores",
    "SimilarSets": "similar",
    "Verdict": "captioning.verdicts",
    "caption": "workflows.caption",
    "check_captions": "workflows.caption",
    "create_study": "workflows.study",
    "dcr_weights": "workflows.dcr",
    "demo": "workflows.train",
    "extract_features": "workflows.features",
    "find_similar": "workflows.similar",
    "idf_table": "workflows.score",
    "make_report": "workflows.report",
    "preset_toml": "workflows.presets",
    "presets": "workflows.presets",
    "run": "workflows.train",
    "score": "workflows.score",
    "serve_study": "workflows.study",
    "similar_references": "workflows.dcr",
    "study_results": "workflows.study",
    "tokenize": "text.tokenizer",
    "train": "workflows.train",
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
    "run",
    "score",
    "serve_study",
    "similar_references",
    "study_results",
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
