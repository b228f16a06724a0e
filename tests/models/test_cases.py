from types import SimpleNamespace

import numpy as np
import pytest

from gaspath.models.cases import Cases, find_cases, look_alikes, nearest_direction
from gaspath.models.records import ABSENT
from gaspath.models.transfer.comparison import compare
from gaspath.models.transfer.examples import from_cases, from_signatures


def along(directions, each, rows=1, size=20.0):
    label = np.repeat(np.arange(len(directions)), each * rows)
    noise = np.random.default_rng(0).normal(size=(len(label), directions.shape[1]))
    return Cases(size * directions[label] + noise, label, np.arange(len(label)) // rows)


def test_a_case_ends_with_its_engine_its_label_or_a_gap():
    slot = np.array([0, 1, 0, 0, 0, 0, 0, 0, 1])
    cycle = np.array([1, 1, 2, 3, 4, 5, 500, 501, 2])
    label = np.array([0, 1, 0, -1, 0, 1, 1, 1, 1])
    stamp = np.c_[cycle, np.full(9, ABSENT)]
    history = SimpleNamespace(readings=SimpleNamespace(slot=slot, stamp=stamp, usable=np.ones(9, bool)))
    cases = find_cases(history, np.arange(9.0)[:, None], label, np.array([1.0, 1e9]))
    assert [cases.symptom[cases.case == k, 0].tolist() for k in range(5)] == [[0, 2], [4], [5], [6, 7], [1, 8]]
    assert len(cases.case) == 8


def test_a_direction_matches_either_way_but_prefers_its_own():
    known = along(np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0]]), 5)
    assert nearest_direction(known, np.array([[9.0, 0, 0], [-9, 0, 0], [1, -9, 0]]), 4).tolist() == [0, 1, 2]


def test_only_classes_on_nearly_one_line_look_alike():
    angles = np.radians([0, 10, 90, 180])
    directions = np.c_[np.cos(angles), np.sin(angles)]
    (pair,) = look_alikes(along(directions, 1), directions, ["a", "near a", "across", "opposite"])
    assert (pair.first, pair.second, pair.degrees) == ("a", "near a", pytest.approx(10))


def test_classes_whose_cases_pass_for_each_other_look_alike_at_any_angle():
    cases = along(np.eye(8)[[0, 0, 5]], 4)
    signatures = np.array([[1, 0.3, 0, 0, 0, 0, 0, 0], [1, -0.02, -0.02, 0, 0, 0, 0, 0], np.eye(8)[5]])
    signatures[0, 1] = 0.5
    signatures /= np.linalg.norm(signatures, axis=1, keepdims=True)
    (pair,) = look_alikes(cases, signatures, ["a", "b", "c"])
    assert (pair.first, pair.second) == ("a", "b") and pair.degrees > 25 and pair.mixed_up >= 2


def test_the_comparison_never_tests_on_a_case_it_trained_on():
    cases, rng = along(np.eye(4)[:3], 3, rows=4), np.random.default_rng(0)
    examples, tested = from_cases(cases, rng).joined(from_signatures(np.eye(4)[:1], rng)), []

    def spy(training, symptom):
        held = cases.case[np.isin(cases.symptom[:, 0], symptom[:, 0])]
        assert not np.isin(training.case, held).any() and set(training.label[training.case >= 0]) == {0, 1, 2}
        tested.extend(held)
        return np.zeros(len(symptom))

    result = compare({"transfer": spy}, examples, cases, 3)
    assert sorted(tested) == sorted(cases.case)
    assert result == (9, {"transfer": pytest.approx(1 / 3), "nearest direction": 1}, "nearest direction", True)


def test_transfer_wins_only_by_naming_more():
    def oracle(training, symptom):
        return cases.label[np.isin(cases.symptom[:, 0], symptom[:, 0])]

    for size, winner in ((0.0, "transfer"), (20.0, "nearest direction")):
        cases = along(np.eye(4), 3, size=size)
        assert compare({"transfer": oracle}, cases, cases, 4).winner == winner


def test_classes_of_one_case_give_no_comparison():
    cases = along(np.eye(9), 1, rows=5)
    assert compare({}, cases, cases, 9) is None
