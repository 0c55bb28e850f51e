"""``tellapart score``"""

import atexit
import gc
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from tellapart.cli.options import (
    RESULTS,
    Device,
    Encoding,
    IdField,
    Judge,
    Plugins,
    ReferenceField,
    ResultField,
    Similar,
    Subset,
)
from tellapart.scoring.sources import NamedFile

MaybeResults = Annotated[list[NamedFile] | None, RESULTS]
NoReferences = Annotated[
    bool,
    Option("--no-references", help="Every path is a system; measure what needs none."),
]
Objects = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Add CHAIR: COCO's instances, or {id: [objects]}. Repeatable."),
]
Synonyms = Annotated[
    Path | None, Option(metavar="FILE", help="An object's names a line. Default: ours for COCO.")
]
StripTags = Annotated[
    bool,
    Option("--strip-tags/--keep-tags", help="Leave out <think>, <answer>, <start> and the like."),
]
Format = Annotated[
    Literal["table", "json", "csv", "markdown", "latex"],
    Option("--format", help="How to print the scores."),
]


def score(
    references: Annotated[
        NamedFile,
        Argument(parser=NamedFile.parse, help="A caption file, or a dataset's or a run's folder."),
    ],
    results: MaybeResults = None,
    similar: Similar = None,
    k: Annotated[
        int | None, Option("-k", help="Similar images that count. Default: 5, or all in the file.")
    ] = None,
    metrics: Annotated[
        str | None, Option(metavar="A,B", help="Such as bleu,cider or default,meteor,spice.")
    ] = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Use only this split of the references.")
    ] = None,
    subset: Subset = False,
    style: Format = "table",
    per_image: Annotated[bool, Option("--per-image", help="Print each image's scores.")] = False,
    bootstrap: Annotated[
        int | None,
        Option(metavar="N", help="Resamples for intervals. Default: 1000 with several systems."),
    ] = None,
    seed: Annotated[int, Option(help="For the bootstrap.")] = 0,
    judge: Judge = None,
    images: Annotated[
        Path | None,
        Option(metavar="DIR", help="The images' folder. Without --judge, SigLIP judges."),
    ] = None,
    tokenizer: Annotated[
        str, Option(metavar="NAME", help="ptb, ptb-java, whitespace or characters.")
    ] = "ptb",
    idf: Annotated[Path | None, Option(metavar="FILE", help="Use this saved idf table.")] = None,
    btw_idf: Annotated[
        str | None,
        Option(
            metavar="similar|cider",
            help="CIDErBtw's idf: from the similar sets (default without --idf), or CIDEr's.",
        ),
    ] = None,
    save_idf: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the references' idf table. Needs no RESULTS."),
    ] = None,
    device: Device = "auto",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace --save-idf's file.")] = False,
    plugin: Plugins = None,
    no_references: NoReferences = False,
    objects: Objects = None,
    synonyms: Synonyms = None,
    strip_tags: StripTags = True,
    id_field: IdField = None,
    reference_field: ReferenceField = None,
    result_field: ResultField = None,
    encoding: Encoding = None,
    by: Annotated[
        str | None,
        Option(metavar="FIELD", help="Add a row for each value of the references' FIELD."),
    ] = None,
    intervals: Annotated[
        bool, Option("--intervals", help="Show intervals also in LaTeX, and for one system.")
    ] = False,
) -> None:
    """Score captions with BLEU, ROUGE-L, CIDEr, CIDErBtw and more.

    \b
    tellapart score references.json results.json
    tellapart score references.json UpDown=baseline.json Ours=mine.json --format latex
    tellapart score flickr8k/ results.json --split test --metrics bleu4,cider,recall
    tellapart score --no-references baseline.json mine.json --objects instances_val2014.json
    """
    from tellapart.api.score import checker_opener, judge_opener, score_and_save_idf
    from tellapart.data import Reading
    from tellapart.scoring.bootstrap import RESAMPLES
    from tellapart.scoring.scorer import ScoreOptions

    atexit.register(gc.freeze)  # or Python's last search for cycles takes a twentieth of the time
    options = ScoreOptions(
        similar=similar,
        k=k,
        metrics=metrics,
        split=split,
        subset=subset,
        idf=idf,
        btw_idf=btw_idf,
        tokenizer=tokenizer,
        judge=judge,
        images=images,
        bootstrap=RESAMPLES if intervals and bootstrap is None else bootstrap,
        seed=seed,
        per_image=per_image,
        no_references=no_references,
        objects=objects,
        synonyms=synonyms,
        strip_tags=strip_tags,
        by=by,
        reading=Reading(id_field, reference_field, result_field, encoding),
        open_judge=judge_opener(device),
        open_checker=checker_opener(device),
    )
    scores = score_and_save_idf(references, results or [], options, save_idf, overwrite)
    if scores is not None:
        print(scores.format(style, per_image=per_image, intervals=intervals))
