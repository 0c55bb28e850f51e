"""Arguments that several verbs share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tellapart.core.registry import import_plugin
from tellapart.scoring.sources import NamedFile

Data = Annotated[
    Path, Argument(metavar="DATA", help="A caption file, or a dataset's folder as downloaded.")
]
Images = Annotated[
    Path | None, Option(metavar="DIR", help="The images' folder, if it is not beside the captions.")
]
Preset = Annotated[
    str | None, Option(metavar="NAME", help="A recipe that `tellapart presets` lists.")
]
ConfigFile = Annotated[Path | None, Option(metavar="FILE", help="A recipe in TOML.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one setting. Repeatable.")
]
Encoder = Annotated[
    str, Option(metavar="ID", help="An image encoder: a hub id, a model's folder, or builtin.")
]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output file if it exists.")]
RESULTS = Argument(
    parser=NamedFile.parse,
    help="Each system's captions, as FILE, NAME=FILE or a run's folder. The first is the baseline.",
)
Results = Annotated[list[NamedFile], RESULTS]
Similar = Annotated[
    Path | None,
    Option(metavar="FILE", help="Similar sets for CIDErBtw. Default: by CIDEr similarity."),
]
Split = Annotated[
    str | None, Option(metavar="NAME", help="Use this split. Default: the one the results cover.")
]
Subset = Annotated[bool, Option("--subset", help="Use the images that every system has.")]
Judge = Annotated[
    str | None, Option(metavar="MODEL", help="Add recall and look-alike accuracy, by this model.")
]


def _import_plugins(names: list[str] | None) -> list[str] | None:
    for name in names or ():
        import_plugin(name)
    return names


Plugins = Annotated[
    list[str] | None,
    Option(
        metavar="MODULE",
        callback=_import_plugins,
        help="Import a module or .py file that registers extensions. Repeatable.",
    ),
]


def _field(holds: str) -> Any:
    return Option(metavar="NAME", help=f"The field that holds {holds}. It may be a dotted path.")


IdField = Annotated[str | None, _field("each image's id")]
ReferenceField = Annotated[str | None, _field("the references")]
ResultField = Annotated[str | None, _field("the captions to score")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of text that is not Unicode, such as cp1250 or gbk.")
]
