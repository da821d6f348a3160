import math

import msgspec
import numpy as np
import pytest

from tailgate import InputError
from tailgate.attacks import attack_result, measure


def epsilon(members, non_members, **options):
    return attack_result("a", members=members, non_members=non_members, fprs=[0.1], **options).epsilon


def test_epsilon_is_rarely_above_zero_without_a_leak():
    draws = np.random.default_rng(0).normal(size=(300, 2, 1000))
    assert np.mean([epsilon(*draw) > 0 for draw in draws]) <= 0.05


def test_epsilon_stays_just_under_that_of_the_laplace_mechanism():
    draws = np.random.default_rng(0).laplace(size=(60, 2, 5000))
    bounds = np.array([epsilon(members + 2, non_members, delta=0) for members, non_members in draws])
    assert np.mean(bounds > 2) <= 0.05
    assert np.median(bounds) > 1.7


def test_epsilon_of_a_perfect_attack_is_set_by_the_number_of_records():
    # About 500 of each set are left for the test, and a Clopper-Pearson limit of none is 3.69 / n.
    assert epsilon(np.ones(1000), np.zeros(1000)) == pytest.approx(math.log(500 / 3.69), abs=0.1)


def test_epsilon_also_comes_from_ruling_membership_out():
    random = np.random.default_rng(0)
    assert epsilon(random.uniform(0, 1, 2000), random.uniform(-1, 1, 2000)) > 4


def test_a_result_does_not_depend_on_the_order_of_scores():
    members, non_members = np.random.default_rng(0).normal([[1], [0]], size=(2, 500)).round(1)
    forward = attack_result("a", members=members, non_members=non_members, fprs=[0.01])
    assert forward == attack_result("a", members=members[::-1], non_members=non_members[::-1], fprs=[0.01])


def test_ties_show_in_the_fpr_reached():
    members, non_members = np.repeat([9, 7, 0], [100, 400, 500]), np.repeat([8, 1], [1, 999])
    points = attack_result("a", members=members, non_members=non_members, fprs=[0.001, 0.1]).points
    assert [(point.tpr, point.reached_fpr) for point in points] == [(0.5, 0.001), (0.5, 0.001)]


def test_an_infinite_threshold_gives_strict_json_and_the_name_is_kept():
    result = attack_result(
        "BaNaNa", members=[np.inf] * 10, non_members=[np.inf] * 5 + [-np.inf] * 5, fprs=[0.1]
    )
    assert result.name == "BaNaNa"
    assert msgspec.json.decode(msgspec.json.encode(result), type=type(result)) == result


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fprs": [0.001]}, "cannot be resolved .* needs 1,000 records"),
        ({"fprs": [5]}, "between 0 and 1"),
        ({"fprs": []}, "between 0 and 1"),
        ({"fprs": [0.1], "confidence": 95}, "confidence must be"),
        ({"fprs": [0.1], "delta": -1}, "delta must be"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(InputError, match=message):
        attack_result("a", members=range(500), non_members=range(500), **options)


def test_intervals_count_people():
    random, people = np.random.default_rng(0), np.arange(2000) // 20

    def covered(**options):
        inside, outside = (random.normal(size=100)[people] + random.normal(size=2000) / 3 for _ in range(2))
        found = attack_result("mine", members=inside, non_members=outside, fprs=[0.1], **options)
        return found.points[0].lower <= 0.1 <= found.points[0].upper and not found.epsilon

    assert (
        sum(covered() for _ in range(50)) < 40 < 45 < sum(covered(groups=(people, people)) for _ in range(50))
    )
    with pytest.raises(InputError, match="groups: has 5 values"):
        covered(groups=(people, people[:5]))


def test_copies_of_a_persons_record_narrow_no_measurement():
    random = np.random.default_rng(0)
    member = random.random((9, 300)) < 0.5
    signal = random.normal(size=(9, 300)) + member

    def width(copies, **options):
        values, flags = (np.repeat(table, copies, axis=1) for table in (signal, member))
        given = {
            "target": values[0],
            "is_member": flags[0],
            "references": values[1:],
            "membership": flags[1:],
        }
        point = measure(**given, fprs=[0.1], **options).attacks[0].points[0]
        return point.upper - point.lower

    people = np.arange(6000) // 20
    assert width(20) < width(1) / 3 and width(20, groups=people) == pytest.approx(width(1), rel=0.3)
    with pytest.raises(InputError, match="groups: has 6,000 values for 300"):
        width(1, groups=people)
