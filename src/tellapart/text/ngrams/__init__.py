"""The n-gram index and the CIDEr-D kernel that metrics, similar sets and rewards share."""

from tellapart.text.ngrams.idf import IdfTable
from tellapart.text.ngrams.index import Sentence
from tellapart.text.ngrams.pairs import CiderD

__all__ = ["CiderD", "IdfTable", "Sentence"]
