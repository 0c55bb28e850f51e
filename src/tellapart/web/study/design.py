"""Who is shown what: the protocols of DCR's section 6, as a seeded and balanced list of trials."""

import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from tellapart.core.errors import ConfigError, DataError, name_some

# Retrieval comes first: the others show each target alone, which would give its answers away.
PROTOCOLS = ("retrieval", "choice", "rating", "comparison")
PAIRWISE = ("choice", "comparison")
CRITERIA = ("distinctiveness", "accuracy")
MOST_RATED_SYSTEMS = 8
MOST_TRIALS = 1_000_000


@dataclass(frozen=True)
class Item:
    """A target image, its nearest look-alike, and each system's caption of the target."""

    image: str
    look_alike: str
    captions: Mapping[str, str]

    def is_tie(self, systems: Sequence[str]) -> bool:
        """Whether these systems wrote the same words, so that there is nothing to compare."""
        return len({tuple(self.captions[name].casefold().split()) for name in systems}) == 1


@dataclass(frozen=True)
class Trial:
    """One screen. ``images`` and ``systems`` are in the order shown."""

    participant: int
    position: int
    protocol: str
    target: str
    images: tuple[str, ...]
    systems: tuple[str, ...]

    @property
    def scales(self) -> list[range]:
        """The allowed values of each number in an answer."""
        return {
            "retrieval": [range(2)],  # which image
            "choice": [range(2)] * len(CRITERIA),  # which caption, for each criterion
            "rating": [range(1, 6)] * (len(self.systems) * len(CRITERIA)),  # caption by caption
            "comparison": [range(-6, 7)],  # negative: the caption shown first is more distinctive
        }[self.protocol]

    def accepts(self, values: Sequence[int]) -> bool:
        return len(values) == len(self.scales) and all(
            value in scale for value, scale in zip(values, self.scales, strict=True)
        )


@dataclass(frozen=True)
class Plan:
    systems: tuple[str, ...]
    protocols: tuple[str, ...]
    participants: int
    trials: int  # for each participant in each protocol, at most
    seed: int

    def __post_init__(self) -> None:
        unknown = [name for name in self.protocols if name not in PROTOCOLS]
        if unknown or not self.protocols:
            raise ConfigError(
                f"Unknown protocol {name_some(unknown) or '(none given)'}. "
                f"Choose from {', '.join(PROTOCOLS)}."
            )
        if len(self.systems) < 2 and set(self.protocols) & set(PAIRWISE):
            raise ConfigError(
                "The choice and comparison protocols need two systems. "
                "Give another results file, or pass --protocols retrieval,rating."
            )
        if "rating" in self.protocols and len(self.systems) > MOST_RATED_SYSTEMS:
            raise ConfigError(
                f"The rating protocol shows at most {MOST_RATED_SYSTEMS} captions, and there are "
                f"{len(self.systems)} systems. Give fewer, or leave it out of --protocols."
            )
        if min(self.participants, self.trials) < 1:
            raise ConfigError("--participants and --trials must each be at least 1.")
        if self.participants * self.trials * len(self.protocols) > MOST_TRIALS:
            raise ConfigError(
                f"A study holds at most {MOST_TRIALS:,} trials. Lower --participants or --trials."
            )

    def conditions(self, protocol: str) -> list[tuple[str, ...]]:
        """The groups of systems that share a screen. Pairs set each system against the first."""
        if protocol == "retrieval":
            return [(name,) for name in self.systems]
        if protocol == "rating":
            return [self.systems]
        return [(self.systems[0], name) for name in self.systems[1:]]


def in_common_style(caption: str) -> str:
    """One way with capitals, spaces and full stops, since a system's habits would identify it."""
    text = re.sub(r" (?=[.,;:!?](?: |$))", "", " ".join(caption.split())).rstrip(".")
    return text[:1].upper() + text[1:]


def draw_trials(plan: Plan, items: Sequence[Item]) -> list[Trial]:
    """Every participant's trials, one protocol after another, each in an order of its own."""
    rng = random.Random(plan.seed)
    trials: list[Trial] = []
    done = [0] * plan.participants
    for turn, protocol in enumerate(name for name in PROTOCOLS if name in plan.protocols):
        # Each protocol starts further on, so that a participant meets new images while any remain.
        start = turn * plan.trials % len(items)
        screens = _screens(plan, protocol, [*items[start:], *items[:start]], rng)
        for participant in range(plan.participants):
            # No more than one round of the items, so that nobody meets an image twice.
            block = list(islice(screens, min(plan.trials, len(items))))
            rng.shuffle(block)
            for item, images, systems in block:
                if protocol in PAIRWISE and item.is_tie(systems):
                    continue
                done[participant] += 1
                trials.append(
                    Trial(participant + 1, done[participant], protocol, item.image, images, systems)
                )
    if not trials:
        raise DataError(
            "The systems gave the same caption for every image drawn, so there is nothing to "
            "compare. Check that the results files differ."
        )
    return trials


def _screens(
    plan: Plan, protocol: str, items: Sequence[Item], rng: random.Random
) -> Iterator[tuple[Item, tuple[str, ...], tuple[str, ...]]]:
    """Go round the items for ever; each moves to its next condition a round (a Latin square)."""
    conditions = plan.conditions(protocol)
    orders: dict[tuple[str, tuple[str, ...]], Iterator[tuple[str, ...]]] = {}
    for step, item in enumerate(cycle(items)):
        lap, index = divmod(step, len(items))
        systems = conditions[(index + lap) % len(conditions)]
        options = (item.image, item.look_alike) if protocol == "retrieval" else systems
        order = next(orders.setdefault((item.image, systems), _balanced_orders(options, rng)))
        yield (item, order, systems) if protocol == "retrieval" else (item, (item.image,), order)


def _balanced_orders(options: Sequence[str], rng: random.Random) -> Iterator[tuple[str, ...]]:
    """Random orders in which every option takes every place equally often."""
    while True:
        order = rng.sample(options, len(options))
        for turn in rng.sample(range(len(order)), len(order)):
            yield (*order[turn:], *order[:turn])
