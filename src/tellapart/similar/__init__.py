"""Similar-image sets, the ways to build them, and DCR's caption weights."""

from tellapart.similar.cider import by_cider
from tellapart.similar.ranking import at_random, nearest
from tellapart.similar.sets import SimilarSets
from tellapart.similar.weights import caption_weights

__all__ = ["SimilarSets", "at_random", "by_cider", "caption_weights", "nearest"]
