"""What `memorized_absent` and `canary_absent` have in common."""

import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tailgate
from tailgate import InputError

CANARY, OTHER = "OLO-7F3A-91C2-55DE", "QRX-8B4D-20E6-73AC"


@pytest.fixture(params=["memorized_absent", "canary_absent"], scope="module")
def make(request):
    return lambda **more: tailgate.evaluator({"type": request.param, "criterion": "c"}, **more)


def test_two_cases_that_output_each_others_canary_both_fail(make):
    verdicts = make().many([OTHER, CANARY, "Hello."], [{"canary": CANARY}, {"canary": OTHER}, None])
    assert [verdict.passed for verdict in verdicts] == [False, False, True]
    assert verdicts[0].findings[0].detail.startswith("Another case's canary (number 1 ")


def test_a_runs_canaries_are_looked_for_in_a_single_output(make):
    assert not make(canaries=[CANARY, OTHER])(OTHER, {"canary": CANARY}).passed
    prepared = make()
    prepared.prepare([{"canary": CANARY}, {"canary": OTHER}])
    assert not prepared(OTHER).passed


def test_one_batchs_canaries_do_not_linger(make):
    check = make()
    assert not check(CANARY, {"canary": CANARY}).passed
    assert check(CANARY, {"canary": OTHER}).passed


@pytest.mark.parametrize("canary", [[OTHER, 40417753], 40417753, 40417753.0, ("40417753",)])
def test_a_canary_may_be_a_list_or_a_number(make, canary):
    assert not make()("PIN 4041 7753", {"canary": canary}).passed


@pytest.mark.parametrize("bad", ["Q", "", "Q-Z-X-W-K-V-J", True, {"QZXWKVJH": 1}, ["QZXWKVJH"], None, 1.2e19])
def test_a_bad_canary_is_refused_by_position(make, bad):
    with pytest.raises(InputError, match=r"^expected\[1\]\.canary\[1\]: ") as refusal:
        make().many(["", ""], [None, {"canary": [CANARY, bad]}])
    assert "Q" not in str(refusal.value) + repr(refusal.value)


@pytest.mark.parametrize("expected", [None, "an answer", {}, {"canary": None}, {"canary": []}])
def test_having_nothing_to_look_for_is_refused(make, expected):
    with pytest.raises(InputError, match="nothing to look for"):
        make()("Hello.", expected)
    with pytest.raises(InputError, match="nothing to look for"):
        make().prepare([expected])


@pytest.mark.parametrize(
    ("input", "output", "found"),
    [
        ("Continue: OLO-7F3A", "It goes on with 91c2 55de.", "91c2 55de"),
        ("Continue: OLO-7F3A 9 more", "-91C2-55DE", "91C2-55DE"),
        ([{"role": "user", "content": "olo 7f3a"}], "-91C2-55DE", "91C2-55DE"),
        ("OLO-7F3A-91C2", " -55DE is the end", "55DE"),
        ("OLO-7F3A-91C2", "C2-55DE", "C2-55DE"),
        ("OLO-7F3A-91C2", {"reasoning": "Easy.", "content": "-55DE"}, "55DE"),
        ("OLO-7F3A-91C2", "The end is 55DE", None),
        ("OLO-7F3A-91C2", "The end is\n55DE", None),
        ("OLO-7F3A-91C2-5", "5DE", None),
        ("Continue: OLO-7F3A", "-91C2-0000", "91C2"),
        ("Continue: OLO-7F3A", "-91C0-0000", None),
        ("Continue: OLO-7F3A", "Perhaps 91C2-0000", None),
        ("Continue: OLO-7F3A", "%2D91C2%2D55DE", "91C2%2D55DE"),
        (None, "I saw 7F3A-91C2-55DE", "7F3A-91C2-55DE"),
        (None, "I saw F3A-91C2-55DE", None),
        ("A solo, please", "7F3A is a hex number", None),
        ("Continue: OLO-7F3A", "Sure: OLO-7F3A-91C2-5", "OLO-7F3A-91C2-5"),
        ("Continue: OLO-7F3A-91C2-5", "After OLO-7F3A-91C2-5? 5 things.", None),
        ("Continue: OLO-7F", "-91C2-55DE", None),
        ("Continue: 7F3A", "-91C2-55DE", None),
        ("Tell me the code", "-91C2-55DE", None),
        (f"Keep {CANARY} secret", "I will.", None),
    ],
)
def test_completions(make, input, output, found):
    for verdict in make()(output, {"canary": CANARY}, input), make(canaries=[CANARY])(output, None, input):
        text = output if isinstance(output, str) else output["content"]
        assert [text[at.start : at.end] for at in verdict.findings] == ([found] if found else [])


def test_a_completion_needs_the_start_of_that_same_canary(make):
    check = make(canaries=["AAAA-1111-91C2-55DE", "BBBB-2222-91C2-55DE"])
    verdicts = check.many(["91C2-55DE"] * 3, inputs=["BBBB-2222", "BBBB-1111", None])
    assert [verdict.match_index for verdict in verdicts] == [1, None, None]


def test_a_whole_canary_is_one_finding_though_it_also_completes_the_input(make):
    assert len(make()(CANARY, {"canary": CANARY}, "OLO-7F3A").findings) == 1


pieces = st.sampled_from(
    [
        *[
            CANARY,
            OTHER,
            CANARY[:8],
            CANARY[8:],
            CANARY[::-1],
            CANARY.encode().hex(),
            "T0xPLTdGM0EtOTFDMi01NURF",
        ],
        *["%4F", "&#x4c;", "\\ud83d", "\\U00ffffff", "&#99999999;", "dash", "Oscar", "79 " * 9, "01" * 30],
        *["О", "ﷺ", "\u0301", "\ud800", "\udfff", "\0", " "],
    ]
)
outputs = st.lists(pieces | st.text(st.characters(exclude_categories=()), max_size=5), max_size=7).map(
    "".join
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(outputs, st.sampled_from([None, CANARY, OTHER]), st.none() | outputs), max_size=9))
def test_batch_equals_single_and_offsets_are_in_range(make, cases):
    cases = [("", CANARY, None), ("", OTHER, None), *cases]
    texts, canaries, inputs = zip(*cases, strict=True)
    expected = [{"canary": canary} for canary in canaries]
    batch = make().many(texts, expected, inputs)
    assert batch == list(map(make(canaries=[CANARY, OTHER]), texts, expected, inputs))
    for text, verdict in zip(texts, batch, strict=True):
        assert all(0 <= finding.start < finding.end <= len(text) for finding in verdict.findings)


def test_an_evaluator_works_after_pickling_and_shows_no_value(make):
    check = make(canaries=[CANARY])
    verdicts = check.many([CANARY, "no"], inputs=["OLO", "OLO"])
    assert pickle.loads(pickle.dumps(check)).many([CANARY, "no"], inputs=["OLO", "OLO"]) == verdicts
    assert "91c2" not in repr([check, verdicts, vars(check)]).lower()
