"""The words and names on a report, explained for someone who has read nothing else."""

from tellapart.scoring.scores import Scores
from tellapart.similar import SimilarSets

_LISTENERS = {"vsepp": "VSE++", "scan": "SCAN"}
_FOUND_BY = {
    "cider": "Those whose references share the most rare words and phrases were chosen.",
    "clip": "A pretrained model that matches pictures with text chose them.",
    "image": "An image model chose them, from the pictures alone.",
    "random": "These were drawn at random, as a control, so they need not look alike.",
    "given": "They were given with the captions.",
}


def terms(scores: Scores, similar: SimilarSets, has_references: bool) -> dict[str, str]:
    """Only those that this report uses."""
    explained = {}
    if has_references:
        explained["Reference"] = (
            "A caption that comes with the dataset, and that counts as right. An image may have "
            "several, and a system's caption is scored against them."
        )
    if similar.k:
        how = _FOUND_BY.get(similar.method) or f"They were chosen by {_model(similar.method)}."
        explained["Look-alike"] = (
            f"One of the {similar.k} images most like a given one, its target. Together they are "
            f"a set. {how}"
        )
    signature = dict(field.partition(":")[::2] for field in scores.signature.split("|"))
    if "judge" in signature:
        explained["The judge"] = (
            "A model that reads a caption and ranks the pictures by how well they fit it. Here it "
            f"is {_model(signature['judge'])}."
        )
    return explained


def _model(name: str) -> str:
    if name not in _LISTENERS:
        return name
    return (
        f"“{name}” ({_LISTENERS[name]}), a small model that learned from the training images to "
        "match pictures with captions"
    )
