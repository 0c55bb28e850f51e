"""Truth and confidence, from captions that were model-labelled blind beside their pictures.

python -m benchmarks.quality.labelled_captions

labels/tuning.csv has every candidate for the tuning groups, with both models' log-odds, and gives
the calibration. labels/report.csv has each system's caption for the report groups. A caption is
true if no detail of it is wrong, and usable if it is also well formed and says something.
"""

import csv
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks.quality.reporting import auc, by_image, share
from tellapart.captioning.checks import FEWEST_WORDS
from tellapart.captioning.verdicts import DOUBTFUL


def read(name):
    with (Path(__file__).parent / "labels" / name).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def columns_of(name):
    table = read(name)
    table["usable"] = (
        (table["true"] == "1") & (table["well_formed"] == "1") & (table["says"] == "1")
    )
    return table | {"true": table["true"] == "1"}


def logistic_regression(features, is_true):
    inputs, signs = np.column_stack([np.ones(len(is_true)), *features]), 1 - 2 * is_true
    return minimize(lambda w: np.logaddexp(0, signs * (inputs @ w)).sum(), 0 * inputs[0]).x


def calibrate():
    table = columns_of("tuning.csv")
    length = np.log([max(len(text.split()), FEWEST_WORDS) for text in table["caption"]])
    checker, writer = table["checker"].astype(float), table["writer"].astype(float)
    for name, features in ("with the writer", [checker, writer]), ("checker alone", [checker]):
        print(name, logistic_regression([*features, length], table["true"]).round(2))


def report():
    table = columns_of("report.csv")
    system, kind = table["system"], table["set"]
    for name in dict.fromkeys(system):
        for own in [*dict.fromkeys(kind), "all"]:
            rows = (system == name) & ((kind == own) | (own == "all"))
            print(name, own, share(table["true"][rows]), share(table["usable"][rows]), sep=" | ")
        if name != "default":
            theirs, ours = system == name, system == "default"
            place = {image: row for row, image in enumerate(table["image"][ours])}
            pairs = [place[image] for image in table["image"][theirs]]
            for label in "true", "usable":
                gains = 100 * (1.0 * table[label][ours][pairs] - table[label][theirs])
                print(f"The default's gain, {label}:", by_image(np.mean, pairs, gains, digits=1))
    for name, rows in ("all systems", system != ""), ("the default", system == "default"):
        sure, is_true = table["confidence"][rows].astype(float), table["true"][rows]
        print(f"AUC of {name}:", by_image(auc, table["image"][rows], sure, is_true))
    order = sure.argsort(kind="stable")
    print("True among the surer half:", share(is_true[order[len(order) // 2 :]]))
    print("False ones in the first third:", share(order.argsort()[~is_true] < len(order) / 3))
    print("Doubtful:", share(sure < DOUBTFUL))
    for low, high in (0, 0.55), (0.55, 0.65), (0.65, 0.75), (0.75, 0.85), (0.85, 1.01):
        rows = (low <= sure) & (sure < high)
        print(f"Confidence {sure[rows].mean():.2f}: true {share(is_true[rows])}")


def precisions():
    """PhotoBook's captions in each precision. Where they differ, all were labelled together."""
    table = read("precisions.csv")
    points = 100.0 * (table["true"] == "1")
    exact = points[table["precision"] == "float32"]
    for name in "bfloat16", "int8":
        gains = points[table["precision"] == name] - exact
        print(
            f"True in {name}, less float32:", by_image(np.mean, range(len(gains)), gains, digits=1)
        )


if __name__ == "__main__":
    calibrate()
    report()
    precisions()
