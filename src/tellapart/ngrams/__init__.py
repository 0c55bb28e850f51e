"""The n-gram index and the CIDEr-D kernel that metrics, similar sets and rewards share."""

from tellapart.ngrams.idf import IdfTable
from tellapart.ngrams.index import Sentence
from tellapart.ngrams.pairs import CiderD

__all__ = ["CiderD", "IdfTable", "Sentence"]
