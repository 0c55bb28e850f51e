"""The places where a picture's caption lives: text sidecars, XMP, and a table's column."""

from tellapart.data.stores.base import CaptionStore, first_captions
from tellapart.data.stores.sidecars import TextSidecars
from tellapart.data.stores.table import Table, TableColumn
from tellapart.data.stores.xmp import XmpSidecars

__all__ = ["CaptionStore", "Table", "TableColumn", "TextSidecars", "XmpSidecars", "first_captions"]
