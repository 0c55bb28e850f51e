"""Small studies, simulated raters who see only what the page shows, and a real server."""

import io
import subprocess
import sys
from contextlib import contextmanager

from PIL import Image

from tellapart.web.study.design import PROTOCOLS, Item, Plan, draw_trials
from tellapart.web.study.store import Study, write_study

SYSTEMS = ("alpha-system", "beta-system", "gamma-system")

# The alarm ends a server whose test has died.
SERVER = """
import signal, sys
from tellapart.cli.main import main
if hasattr(signal, "alarm"):
    signal.alarm(300)
main(sys.argv[1:])
"""


def quality(image, system):
    """How good a caption is, from 0 to 3. Later systems tend to be better."""
    return (image * (system + 2) + image // 3) % 2 + system * (image % 3 > 0)


def make_items(count, systems=SYSTEMS):
    return [
        Item(
            f"photo-{image}",
            f"photo-{image + count}",
            {
                name: f"shade {image} quality {quality(image, system)} {'x' * (system + 1)}"
                for system, name in enumerate(systems)
            },
        )
        for image in range(count)
    ]


def picture_of(shade):
    encoded = io.BytesIO()
    Image.new("L", (8, 8), shade).save(encoded, "JPEG", quality=100)
    return encoded.getvalue()


def make_study(path, *, images=6, participants=3, trials=6, protocols=PROTOCOLS, items=None):
    items = items or make_items(images)
    plan = Plan(tuple(items[0].captions), protocols, participants, trials, seed=0)
    pictures = {f"photo-{shade}": picture_of(shade) for shade in range(2 * images)}
    ciderbtw = {
        name: {
            f"photo-{image}": 90 - 10 * quality(image, system) + image for image in range(images)
        }
        for system, name in enumerate(plan.systems)
    }
    trials = draw_trials(plan, items)
    write_study(path, plan, items, trials, pictures, {"ciderbtw": ciderbtw}, "a signature")
    return Study(path)


def perfect_answer(protocol, captions, pictures):
    """Finds the right image, likes quality for distinctiveness and brevity for accuracy."""
    words = [caption.split() for caption in captions]
    qualities, lengths = [int(w[3]) for w in words], [len(w[4]) for w in words]
    if protocol == "retrieval":
        shades = [Image.open(io.BytesIO(picture)).getpixel((0, 0)) for picture in pictures]
        return [shades.index(int(words[0][1]))]
    if protocol == "choice":
        ranks = list(zip(qualities, lengths, strict=True))
        return [ranks.index(max(ranks)), lengths.index(min(lengths))]
    if protocol == "rating":
        return [value for q, n in zip(qualities, lengths, strict=True) for value in (q + 1, 6 - n)]
    return [qualities[1] - qualities[0]]


def answer_everything(study, rng, noise):
    """Simulated raters, who answer at random in a share ``noise`` of their trials."""
    for participant in range(1, study.plan.participants + 1):
        for position in range(1, study.progress(participant)[1] + 1):
            trial = study.trial(participant, position)
            captions = [study.items[trial.target].captions[name] for name in trial.systems]
            values = perfect_answer(trial.protocol, captions, map(study.picture, trial.images))
            if rng.random() < noise:
                values = [rng.choice(scale) for scale in trial.scales]
            study.record(trial, values)


@contextmanager
def served(study):
    """Run ``tellapart study serve`` on a free loopback port; yield the process and the links."""
    command = [sys.executable, "-c", SERVER, "study", "serve", str(study.path), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            links = [process.stdout.readline().strip() for _ in study.links()]
            assert links[0].startswith("http://127.0.0.1:")
            yield process, links
        finally:
            process.kill()
