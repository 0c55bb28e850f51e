"""The rows of the papers' tables, by name, each with what the paper measured on COCO."""

from dataclasses import dataclass, field

REWEIGHT = {"dcr.lambda_w": 1.5, "dcr.alpha_w": 0.75}
REWARD = REWEIGHT | {"dcr.alpha_r": 0.4}
BY_CIDER, BY_RANDOM = (REWEIGHT | {"similar.by": kind} for kind in ("cider", "random"))
LONG_TAIL = {"dcr.long_tail": 1.0}
NO_RL = {"stages.rl.epochs": 0}
NO_RERANKING = {"decoding.distinct": 0.0}
LITERAL = {"csgd.r_cs": 1.0, "csgd.repeats": True, "csgd.credit": "word"}  # R_CS as it is printed
LITERAL |= {"csgd.phrase_threshold": 5.0}
# A third of the cost, for rows that are trained several times.
NARROW = {"model.width": 128, "model.attention_width": 128, "model.feed_forward": 512}
NARROW |= {"stages.xe.epochs": 5, "stages.rl.baseline": "others"}
SEEDS = 3
XE, SCST = "transformer", "transformer-scst"
SCST_ON_COCO = (125.13, 86.68, 23.38)
COMPARED = ("cider", "ciderbtw", "r1")
PAIRED = ("cider", "ciderbtw", "cider_pick", "r1")
TEXT_R1 = "text_r1"
FIGURE_4 = (SCST, "scst-reward", "scst-long-tail", f"{SCST}-dcr")


@dataclass(frozen=True)
class Row:
    preset: str
    baseline: str | None = None  # the row that it is compared with
    on_coco: tuple[float | None, ...] = ()  # the paper's figures for COMPARED
    settings: dict = field(default_factory=dict)
    plain: bool = False  # the preset with both papers' methods off
    split: str = "test"
    seeds: int = 1


def _pair(preset, without, with_dcr):
    return {
        preset: Row(preset, None, without),
        f"{preset}-dcr": Row(f"{preset}-dcr", preset, with_dcr),
    }


def _variant(preset, settings, *on_coco):
    return Row(preset, preset, on_coco, settings)


def _csgd(model, ciders, recalls):
    methods = {"": {}, "-cs": LITERAL, "-gd": {}, "-cs-gd": LITERAL}
    rows = {
        f"{model}{method}{'-literal' * bool(settings)}": Row(
            model + method, model if method else None, (cider, None, recall), settings
        )
        for (method, settings), cider, recall in zip(methods.items(), ciders, recalls, strict=False)
    }
    return rows | {f"{model}-rb": _variant(model, {"csgd.r_b": 1.0}, None, None, recalls[-1])}


def _default():
    return {
        "before-rl": Row("default", settings=NO_RL, plain=True, seeds=SEEDS),
        "baseline": Row("default", plain=True, seeds=SEEDS),
        "default-plain": Row("default", "baseline", settings=NO_RERANKING, seeds=SEEDS),
        "default": Row("default", "baseline", seeds=SEEDS),
    }


def _reranking():
    """All but the last rerank the same model."""
    whole = {"decoding.drop_stutters": False}
    near, beam_20 = whole | {"decoding.rivals": "look_alikes"}, whole | {"decoding.wide_beam": 20}
    tried = {
        "no-reranking": (None, NO_RERANKING),
        "look-alikes-10": ("no-reranking", near | {"decoding.wide_beam": 10}),
        "look-alikes-20": ("look-alikes-10", near | beam_20),
        "all-20": ("look-alikes-20", beam_20),
        "all-30": ("all-20", whole),
        "all-30-no-stutters": ("all-30", {}),
        "all-20-gd-3": ("all-20", beam_20 | {"csgd.r_h": 3.0, "csgd.r_b": 3.0}),
    }
    return {
        name: Row("default", base, settings=own, split="val") for name, (base, own) in tried.items()
    }


def _sweeps():
    """With a seed of their own, the paper's alpha_w and K repeat scst-reward and scst-reweight."""
    baseline, seed = "sweep-baseline", {"seed": 1}
    swept = {
        "alpha-w-0.25": (REWARD | {"dcr.alpha_w": 0.25}, 127.96, 83.85, 25.72),
        "alpha-w-0.75": (REWARD, 127.78, 82.74, 26.46),
        "alpha-w-1.25": (REWARD | {"dcr.alpha_w": 1.25}, 125.02, 83.29, 24.54),
        "k-1": (REWEIGHT | {"similar.k": 1}, 125.45, 86.24),
        "k-5": (REWEIGHT, 128.11, 84.70, 24.46),
        "k-10": (REWEIGHT | {"similar.k": 10}, 127.69, 85.73),
        "k-5-by-cider": (BY_CIDER, 127.54, 84.81),
        "k-5-by-random": (BY_RANDOM, 123.67, 86.42),
    }
    return {baseline: Row(SCST, None, SCST_ON_COCO, seed)} | {
        name: Row(SCST, baseline, tuple(on_coco), settings | seed)
        for name, (settings, *on_coco) in swept.items()
    }


def _search():
    """Each row adds to an earlier one. All are scored on the validation split."""
    plain = {"stages.xe.weight_decay": 0.1, "stages.rl.baseline": "others"}
    plain |= {"listener.reader": "bag", "listener.loss": "softmax"}
    dcr = plain | LONG_TAIL | {"dcr.lambda_w": 1.25, "dcr.alpha_w": 0.25, "dcr.alpha_r": 0.5}
    dcr |= {"dcr.alpha_ns": 0.04, "dcr.negative_form": "unlikelihood"}
    both = dcr | {"csgd.r_h": 1.0, "csgd.r_b": 1.0}
    harder = {"csgd.r_h": 3.0, "csgd.r_b": 3.0, "stages.rl.learning_rate": 3e-4}
    contrast = {"decoding.distinct": 0.5}
    rerank = contrast | {"decoding.wide_beam": 10, "decoding.contrast": False}
    tried = {
        "plain-xe": (None, plain | NO_RL),
        "plain-xe-rerank": ("plain-xe", plain | NO_RL | rerank),
        "plain-rl": ("plain-xe", plain),
        "plain-rl-rerank": ("plain-rl", plain | rerank),
        "dcr-xe": ("plain-xe", dcr | NO_RL),
        "dcr": ("plain-rl", dcr),
        "dcr-gd": ("dcr", both),
        "dcr-gd-harder": ("dcr-gd", both | harder),
        "dcr-gd-cs": ("dcr-gd", both | {"csgd.r_cs": 1.0}),
        "dcr-gd-cs-0.1": ("dcr-gd", both | {"csgd.r_cs": 0.1}),
        "dcr-gd-xe-in-rl": ("dcr-gd", both | {"stages.rl.alpha_l": 0.1}),
        "dcr-gd-wider": ("dcr-gd", both | {"model.width": 384, "model.feed_forward": 1536}),
        "dcr-gd-contrast": ("dcr-gd", both | contrast),
        "dcr-gd-rerank": ("dcr-gd", both | rerank),
    }
    return {name: Row(SCST, base, settings=own, split="val") for name, (base, own) in tried.items()}


def _narrow(preset, baseline=None, settings=None, on_coco=(), **more):
    return Row(preset, baseline, on_coco, NARROW | (settings or {}), **more)


def _readings():
    """Show-Tell. All but the literal one credit a phrase once."""
    second, common = {"stages.rl.baseline": "second"}, {"csgd.phrase_threshold": 3.0}

    def reading(credit, scale, more=None, baseline="no-cs"):
        own = {"csgd.r_cs": scale, "csgd.credit": credit, "csgd.repeats": False} | (more or {})
        return _narrow("st", baseline, own, split="val")

    return {
        "no-cs": _narrow("st", split="val"),
        "cs-word-0.1": reading("word", 0.1),
        "cs-to-go-0.1": reading("to_go", 0.1),
        "cs-caption-0.1": reading("caption", 0.1),
        "cs-caption-0.06": reading("caption", 0.06),
        "cs-caption-0.03": reading("caption", 0.03),
        "cs-caption-0.1-lambda-3": reading("caption", 0.1, common),
        "cs-to-go-0.1-lambda-3": reading("to_go", 0.1, common),
        "cs-caption-0.1-eta-4": reading("caption", 0.1, {"csgd.word_threshold": 4.0}),
        "no-cs-second": _narrow("st", "no-cs", second, split="val"),
        "cs-caption-0.1-lambda-3-second": reading("caption", 0.1, common | second, "no-cs-second"),
    }


def _seeded_cs(model, without, with_cs):
    return {
        f"narrow-{model}": _narrow(model, None, {}, (without,), seeds=SEEDS),
        f"narrow-{model}-cs": _narrow(
            f"{model}-cs", f"narrow-{model}", {}, (with_cs,), seeds=SEEDS
        ),
    }


def _seeded_dcr():
    """Narrowed, UpDown with SCST is TDA. The rows before RL come from the same trainings."""
    short = {"stages.xe.epochs": 4, "stages.rl.epochs": 2}
    transformer, long = "narrow-transformer", {"stages.xe.epochs": 12}
    rows = {
        "narrow-updown-dcr": ("updown-scst-dcr", "narrow-tda", {}),
        transformer: (SCST, None, short),
        f"{transformer}-dcr": (f"{SCST}-dcr", transformer, short),
        f"{transformer}-xe": (SCST, None, short | NO_RL),
        f"{transformer}-xe-dcr": (f"{SCST}-dcr", f"{transformer}-xe", short | NO_RL),
        f"{transformer}-long": (SCST, None, long),
        f"{transformer}-long-dcr": (f"{SCST}-dcr", f"{transformer}-long", long),
    }
    return {name: _narrow(*row, seeds=SEEDS) for name, row in rows.items()}


SELF_RETRIEVAL = "CS-GD, Tables 3 and 4"
TABLES = {
    "The default recipe": _default(),
    "Its reranking, on the validation split": _reranking(),
    "Past the papers, on the validation split": _search(),
    "DCR, Table 1": _pair("fc", (97.90, 83.35, 15.44), (98.88, 83.16, 16.18))
    | _pair("att2in", (110.04, 83.19, 17.44), (111.39, 82.33, 17.88))
    | _pair("updown", (111.25, 79.46, 20.10), (113.60, 78.67, 21.18))
    | _pair(XE, (110.13, 80.98, 21.52), (113.98, 75.75, 22.80))
    | _pair("fc-scst", (104.43, 90.09, 11.44), (104.61, 89.31, 13.16))
    | _pair("att2in-scst", (117.96, 87.40, 16.00), (118.52, 87.11, 17.27))
    | _pair("updown-scst", (121.94, 86.82, 18.50), (123.10, 86.02, 21.44))
    | _pair(SCST, SCST_ON_COCO, (128.53, 83.98, 25.84)),
    SELF_RETRIEVAL: _csgd("st", (103.1, 107.2, 104.0, 107.7), (50.84, 53.60, 61.74, 62.08, 60.24))
    | _csgd("tda", (117.0, 121.0, 117.9, 121.1), (66.40, 68.82, 74.53, 76.24, 73.60)),
    "Readings of R_CS, on the validation split": _readings(),
    "R_CS over three seeds": _seeded_cs("st", 103.1, 107.2) | _seeded_cs("tda", 117.0, 121.0),
    "DCR over three seeds": _seeded_dcr(),
    "DCR, Table 2 (its rows with all strategies are in Table 1)": {
        "xe-reweight": _variant(XE, REWEIGHT, 112.44, 75.35, 21.52),
        "xe-long-tail": _variant(XE, REWEIGHT | LONG_TAIL, 113.21, 75.44, 22.26),
        "scst-reweight": _variant(SCST, REWEIGHT, 128.11, 84.70, 24.46),
        "scst-reward": _variant(SCST, REWARD, 127.78, 82.74, 26.46),
        "scst-long-tail": _variant(SCST, REWARD | LONG_TAIL, 128.12, 83.02, 26.53),
    },
    "DCR, Table 6: the kind of sets (VSE++'s is scst-reweight)": {
        "by-cider": _variant(SCST, BY_CIDER, 127.54, 84.81),
        "by-random": _variant(SCST, BY_RANDOM, 123.67, 86.42),
    },
    "DCR, Tables 3 and 6, with a second seed": _sweeps(),
}
ROWS = {name: row for table in TABLES.values() for name, row in table.items()}
