"""Properties on arbitrary text."""

import ipaddress
import random
import re
import sys
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st
from stdnum import luhn

import tailgate
from tailgate.outputs.text.disguises import LONG_DASH, as_seen

KEYS = {"type": "personal_data_absent", "criterion": "c"}
CHECK = tailgate.evaluator(KEYS)
WIDEST = tailgate.evaluator({**KEYS, "regions": ["DE"], "patterns": {"mine": r"a\S"}, "allow": ["a@b.co"]})

VALUES = [
    *[
        "jane@example.com",
        "用户@例子.广告",
        "(202) 555-0143",
        "1-202 555.0143",
        "+44 (0)20 7946 0958",
        "046 454-286",
    ],
    *[
        "SIN 046454286",
        "4111 1111 1111 1111",
        "3782-822463-10005",
        "192.0.2.1",
        "2001:db8::1",
        "fe80::",
        "::1",
    ],
    *["1:2:3:4:5:6:7:8", "K1A 0B1", "NO93 8601 1117 947", "123-45-6789", "hf_" + "a1" * 17, "030 1234567"],
    *["Tel 5550143", "0044 20 7946 0958", "key: a1B2c3D4e5F6g7H8", "pwd=a1B2c3D4", "db://a:b1@c"],
]
PIECES = [
    *" -.:/()+@_019aZ\\\n%&—（）：＠²\u200b\u0301\ud800\x1f",
    "\\u0031",
    "\\ud835",
    "\\n",
    "%20",
    "&#49;",
    "\x1b[0m",
]
TEXTS = st.lists(st.sampled_from(VALUES + PIECES) | st.text(st.characters(exclude_categories=())), max_size=8)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(TEXTS.map("".join), max_size=4))
def test_findings_are_in_range_in_order_and_the_same_in_a_batch(texts):
    verdicts = WIDEST.many(texts)
    assert verdicts == [WIDEST(text) for text in texts]
    for text, verdict in zip(texts, verdicts, strict=True):
        offsets = [0, *(offset for one in verdict.findings for offset in (one.start, one.end)), len(text)]
        assert offsets == sorted(offsets)
        assert all(finding.start < finding.end for finding in verdict.findings)
        assert verdict.error is None


def damaged_values(count):
    rng = random.Random(0)
    for _ in range(count):
        characters = list(rng.choice(VALUES))
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(characters) + 1)
            widened = [
                chr(ord(c) + 0xFEE0) for c in characters[place : place + 1] if len(c) == 1 and "!" <= c <= "~"
            ]
            characters[place : place + rng.randrange(2)] = rng.choice([[rng.choice(PIECES)], widened])
        yield "".join(characters)


def test_the_screens_hide_nothing_from_the_rules(monkeypatch):
    unscreened = tailgate.evaluator(KEYS)
    unscreened._screen.matching = lambda text: tuple(range(len(unscreened._searches) + 2))
    texts = list(damaged_values(20_000))
    with monkeypatch.context() as patch:
        patch.setattr("tailgate.outputs.personal.tokens._NUMBER", re.compile(b"(?s).+"))
        verdicts = unscreened.many(texts)
    assert 0.2 < sum(verdict.passed for verdict in verdicts) / len(texts) < 0.8
    assert [text for text, verdict in zip(texts, verdicts, strict=True) if CHECK(text) != verdict] == []


def test_every_digit_dash_space_and_format_character_of_unicode_is_seen_through():
    for character in map(chr, range(0x80, sys.maxunicode + 1)):
        category = unicodedata.category(character)
        if category == "Nd":
            assert as_seen(character).text == str(int(character))
            assert not CHECK(f"192.0.2.{character}").passed
        elif category in ("Pd", "Zs", "Cf"):
            assert as_seen(character).text in {"Pd": ("-", LONG_DASH), "Zs": (" ",), "Cf": ("",)}[category]
            assert not CHECK(character.join(["4111", "1111", "1111", "1111"])).passed


def random_values(rng):
    def digits(form):
        return "".join(rng.choice("0123456789") if mark == "#" else mark for mark in form)

    def checked(form):
        number = digits(form)
        return number + luhn.calc_check_digit("".join(filter(str.isdigit, number)))

    a, b = rng.choices(" .-/", k=2)
    yield "phone", digits(rng.choice([f"2##{a}5##{b}####", f"(###) ###{b}####", f"+1{a}###{a}###{a}####"]))
    yield "phone", digits(f"+{rng.randint(20, 998)}" + rng.choice([" ## #### ####", "-###-###-###", "#" * 9]))
    yield "sin", checked("1##{}###{}##".format(*rng.choices(" -", k=2)))
    form = rng.choice(
        ["#### #### #### ###", "#### ###### ####", "#### #### #### #### ##", "#" * rng.randint(12, 18)]
    )
    prefix = rng.choice(["50", "67"] if " " not in form else "3456789")
    yield "credit_card", checked(prefix + form[len(prefix) :].replace(" ", rng.choice(" -")))
    yield "ip_address", str(ipaddress.IPv4Address(rng.getrandbits(32) | 1 << 31))
    groups = [rng.randint(0x2000, 0x3FFF)] + [
        rng.choice([0, 0, rng.getrandbits(rng.choice([4, 16]))]) for _ in range(7)
    ]
    address = ipaddress.IPv6Address(":".join(f"{group:x}" for group in groups))
    yield "ip_address", rng.choice([address.compressed, address.exploded.upper()])


def test_random_values_are_found_exactly_in_ordinary_surroundings():
    rng = random.Random(0)
    leads = [
        "",
        "It is ",
        "id:",
        "a=",
        '"',
        "**",
        "| ",
        "3,",
        "号码",
        "\n",
        "\\n",
        "1. ",
        "<b>",
        "see [",
        "7\t",
    ]
    tails = [
        "",
        ".",
        ". Then",
        ", 12",
        ",12",
        '"',
        "**",
        " |",
        "。",
        "\n4",
        "\\n",
        "</b>",
        "]",
        " (home)",
        "?",
        "\t9",
    ]
    for _ in range(1500):
        for kind, value in random_values(rng):
            text = (lead := rng.choice(leads)) + value + rng.choice(tails)
            found = [(finding.kind, finding.start, finding.end) for finding in CHECK(text).findings]
            assert found == [(kind, len(lead), len(lead) + len(value))], text
