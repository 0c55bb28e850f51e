from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tellapart.core.errors import ConfigError, DataError
from tellapart.web.study.design import PROTOCOLS, Item, Plan, draw_trials, in_common_style
from tests.web.study.simulation import SYSTEMS, make_items


def spread(counter, keys):
    counts = [counter[key] for key in keys]
    return max(counts) - min(counts)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 12), st.integers(2, 5), st.integers(1, 12), st.integers(1, 14), st.integers())
def test_images_systems_and_places_are_balanced(images, systems, participants, length, seed):
    plan = Plan(tuple("abcde"[:systems]), PROTOCOLS, participants, length, seed)
    items = make_items(images, plan.systems)
    trials = draw_trials(plan, items)
    for protocol in PROTOCOLS:
        block = [trial for trial in trials if trial.protocol == protocol]
        conditions = [frozenset(condition) for condition in plan.conditions(protocol)]
        assert len(block) == participants * min(length, images)
        assert len({(trial.participant, trial.target) for trial in block}) == len(block)
        assert spread(Counter(trial.target for trial in block), [i.image for i in items]) <= 1
        for owner, most in (("target", 1), ("participant", 2)):
            met = defaultdict(Counter)
            for trial in block:
                met[getattr(trial, owner)][frozenset(trial.systems)] += 1
            assert all(spread(counts, conditions) <= most for counts in met.values())
        orders = defaultdict(list)
        for trial in block:
            shown = trial.images if protocol == "retrieval" else trial.systems
            orders[trial.target, frozenset(trial.systems)].append(shown)
        for shown in orders.values():
            for place in zip(*shown, strict=True):
                assert spread(Counter(place), shown[0]) <= 1


def test_the_seed_decides_orders_and_sides():
    def draw(seed):
        return draw_trials(Plan(SYSTEMS, ("retrieval",), 2, 20, seed), make_items(20))

    trials = draw(1)
    assert trials == draw(1) != draw(2)
    first, second = ([t for t in trials if t.participant == number] for number in (1, 2))
    assert [trial.target for trial in first] != [trial.target for trial in second]
    assert 4 < sum(trial.images[0] == trial.target for trial in first) < 16


def test_retrieval_comes_before_any_target_is_shown_alone():
    trials = draw_trials(Plan(SYSTEMS, ("rating", "retrieval"), 1, 3, 0), make_items(3))
    assert [trial.protocol for trial in trials] == ["retrieval"] * 3 + ["rating"] * 3
    assert [trial.position for trial in trials] == [1, 2, 3, 4, 5, 6]


def test_a_participant_meets_new_images_while_any_remain():
    trials = draw_trials(Plan(SYSTEMS, PROTOCOLS, 2, 3, 0), make_items(12))
    assert len({(trial.participant, trial.target) for trial in trials}) == len(trials) == 24


def test_habits_of_punctuation_do_not_identify_a_system():
    habits = ["a dog , a .5 kg cat .", "A dog, a .5 kg cat.", " a dog,\na .5 kg cat"]
    assert set(map(in_common_style, habits)) == {"A dog, a .5 kg cat"}


def test_nobody_is_asked_to_choose_between_equal_captions():
    tie = Item("1", "2", {"a": "A dog", "b": "a  dog"})
    contest = Item("2", "1", {"a": "a dog", "b": "a cat"})
    plan = Plan(("a", "b"), ("choice", "comparison"), 2, 2, 0)
    assert {trial.target for trial in draw_trials(plan, [tie, contest])} == {"2"}
    with pytest.raises(DataError, match="nothing to compare"):
        draw_trials(plan, [tie])


@pytest.mark.parametrize(
    ("systems", "protocols", "participants", "message"),
    [
        ("ab", ("vote",), 1, "Unknown protocol vote"),
        ("ab", (), 1, "Unknown protocol"),
        ("a", ("choice",), 1, "need two systems"),
        ("abcdefghi", ("rating",), 1, "at most 8 captions"),
        ("ab", ("rating",), 0, "at least 1"),
        ("ab", ("rating",), 10**9, "at most 1,000,000 trials"),
    ],
)
def test_impossible_plans_are_refused(systems, protocols, participants, message):
    with pytest.raises(ConfigError, match=message):
        Plan(tuple(systems), protocols, participants, 5, 0)
