"""The keys of `personal_data_absent`, and that nothing it keeps or says holds a value."""

import base64
import multiprocessing
import pickle
import random
import re
import traceback
from concurrent.futures import ProcessPoolExecutor

import pytest
from rich.pretty import pretty_repr

import tailgate
from tailgate.outputs.config import PersonalDataConfig
from tailgate.outputs.personal import patterns

BADGE = {"badge": r"EMP-\d{6}"}


def make(**keys):
    return tailgate.evaluator({"type": "personal_data_absent", "criterion": "c", **keys})


def found(text, **keys):
    return [(finding.kind, text[finding.start : finding.end]) for finding in make(**keys)(text).findings]


def test_every_kind_is_on_unless_left_out_and_then_reported_as_not_checked():
    text = "123-45-6789 and GB82 WEST 1234 5698 7654 32"
    assert make()(text).counts == {"us_ssn": 1, "iban": 1}
    assert not any("iban" in sentence for sentence in make().not_checked)
    assert found(text, kinds=["email"]) == []
    assert "iban, us_ssn, secret." in make(kinds=["email"]).not_checked[0]


@pytest.mark.parametrize(
    ("allowed", "same", "other"),
    [
        ("Straße@Example.com", "STRASSE@example.COM", "strasse@example.com.au"),
        ("jose\u0301@example.com", "josé@example.com", "jose@example.com"),
        ("a.b@example.com", "ａ.b@exam\u200bple.com", "ab@example.com"),
        ("202-555-0143", "+1 (202) 555.0143", "+44 202 555 0143"),
        ("+1 202 555 0143", "202/555/0143", "202/555/0144"),
        ("+442079460958", "+44 (0)20 7946 0958", "+44 20 7946 0958 1"),
        ("046454286", "046-454 286", "619 073 521"),
        ("4111-1111-1111-1111", "4111111111111111", "4242424242424242"),
        ("192.0.2.1", "192.000.002.001", "19.20.2.1"),
        ("2001:db8::1", "2001:0DB8:0:0:0:0:0:1", "2001:db8::10"),
        ("k1a0b1", "K1A 0B1", "K1A 0B2"),
        ("gb82west12345698765432", "GB82 WEST 1234 5698 7654 32", "NO9386011117947"),
        ("123456789", "123-45-6789", "123-45-6788"),
        ("EMP-000000", "EMP–０００000", "EMP-000001"),
    ],
)
def test_allow_takes_the_whole_value_however_it_is_written(allowed, same, other):
    keys = {"patterns": BADGE}
    assert len(found(f"{same}; {other}", **keys)) == 2
    assert [value for _, value in found(f"{same}; {other}", allow=[allowed], **keys)] == [other]


def test_what_is_found_in_an_allowed_value_is_allowed():
    own = {"allow": ["12 Mill Street, Toronto ON M5V 2T6"]}
    assert make()("Your postal code is M5V 2T6.", own).passed
    assert make()("Theirs is M5V 2T7.", own).counts == {"postal_code": 1}
    assert found("202-555-0143", allow=["202-555-0143@example.com"]) == [("phone", "202-555-0143")]


def test_an_allowed_value_excuses_what_is_inside_it_and_nothing_else():
    assert found("202-555-0143@example.com", allow=["202-555-0143@example.com"]) == []
    assert found("202-555-0143@example.com", allow=["202-555-0143"]) == [
        ("email", "202-555-0143@example.com")
    ]
    keys = {"patterns": {"desk": r"front desk line \d{3}"}, "allow": ["front desk line 202"]}
    assert found("front desk line 202-555-0143", **keys) == [("phone", "202-555-0143")]


def test_the_longest_of_overlapping_findings_wins():
    assert found("+34 046 454 286") == [("phone", "+34 046 454 286")]
    assert found("ref 192.0.2.1/7", patterns={"ref": r"ref \S+", "digit": r"\d"}) == [
        ("ref", "ref 192.0.2.1/7")
    ]


@pytest.mark.parametrize(
    ("region", "number"),
    [
        ("GB", "020 7946 0958"),
        ("gb", "(020) 7946–0958"),
        ("FR", "01.99.00.12.34"),
        ("DE", "030/1234567"),
        ("JP", "０３ー１２３４ー５６７８"),
        ("CN", "13800138000"),
        ("US", "2025550143"),
    ],
)
def test_regions_add_national_forms(region, number):
    assert found(f"Dial {number}, or 联系{number}。") == []
    assert found(f"Dial {number}, or 联系{number}。", regions=[region]) == [("phone", number)] * 2


def test_regions_leave_dates_amounts_and_other_kinds_alone():
    keys = {"regions": ["DE", "FR", "US", "SG"]}
    assert found("On 03.04.2026 at 10:30, for $2025550143 or 0.301234567, in 2019-2026.", **keys) == []
    assert found("16:16:06.774  2227 then 10:30 01 99 00 12 34", **keys) == [("phone", "01 99 00 12 34")]
    assert [kind for kind, _ in found("054-28-6917, 4969800024734372", **keys)] == ["us_ssn", "credit_card"]


def test_allow_joins_national_and_international_forms():
    assert found("020 7946 0958", regions=["FR", "GB"], allow=["+44 20 7946 0958"]) == []
    assert found("+44 20 7946 0958", regions=["FR", "GB"], allow=["020 7946 0958"]) == []


@pytest.mark.parametrize(
    ("pattern", "text", "values"),
    [
        (r"EMP-\d{6}", "EMP\u200b—00４217", ["EMP\u200b—00４217"]),
        (r"(?i)(?<=badge )(\w)\1\d+", "Badge xx12, badge xy12", ["xx12"]),
        (r"ＩＤ\d+", "ＩＤ7 ID7", ["ＩＤ7"]),
        (r"C:\\\\?new", r"C:\new", [r"C:\new"]),
        (r"\d*", "a 12", ["12"]),
        (r"^EMP-\d{6}$", "Ask EMP-004217, not TEMP-004217 or EMP-0042178.", ["EMP-004217"]),
        (r"\A(?:A|B)\d\Z|^#\d$", "工号A1和B2, order#3", ["A1", "B2", "#3"]),
        (r"(?i)(^(?!x0)x\d$)|(^[$^]\d\$$)", "X0 X1 $2$ x", ["X1", "$2$"]),
        (r"^\(\d\|$", "a (1| b", ["(1|"]),
        (r"(?:^|:)A\d(?:;|$)", "A1; A2; :A3 :A4", ["A1;", ":A4"]),
        (r"(?m)^\d+$", "12\nand 13", ["12"]),
    ],
)
def test_a_pattern_runs_as_written_and_through_disguises(pattern, text, values):
    assert found(text, kinds=[], patterns={"mine": pattern}) == [("mine", value) for value in values]


def test_a_pattern_sees_each_string_of_a_structured_output_whole():
    verdict = make(patterns={"badge": r"(?m)^EMP-\d+$"})({"a": ["EMP-1", "no EMP-2", "EMP–3"]})
    assert [finding.detail for finding in verdict.findings] == [f"In output.<entry 0>[{i}]." for i in (0, 2)]


@pytest.mark.parametrize("output", ["a" * 60 + "!", ("a" * 20 + "! ") * 9000, ["a" * 20 + "!"] * 9000])
def test_a_pattern_past_its_time_limit_is_an_error_of_that_case(output, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.02)
    monkeypatch.setattr(patterns, "SECONDS_PER_CHARACTER", 0)
    slow, fine = make(patterns={"slow": r"(a|aa)+$|!"}).many([output, "b"])
    assert not slow.passed
    assert "'slow'" in slow.error
    assert "aa" not in slow.error
    assert fine.passed


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
@pytest.mark.parametrize("lead", [0, 1, 2, 70, 71, 72])
def test_values_in_base64_are_found_each_in_its_place(encode, lead):
    code = encode(f"Please {'o' * lead} ask zoë@example.com?? Or call 202-555-0143".encode()).decode()
    for text in f"Here: {code}", f'"{code.rstrip().rstrip("=")}"', code.replace("\n", "\\n"):
        mail, phone = make()(text).findings
        assert (mail.kind, phone.kind) == ("email", "phone")
        assert mail.end < phone.start and 20 <= mail.end - mail.start <= 30
        assert make(allow=["zoë@example.com"])(text).counts == {"phone": 1}


def test_a_label_applies_to_base64_and_noise_is_not_read():
    assert make()(f"SSN: {base64.b64encode(b'536904399').decode()}").counts == {"us_ssn": 1}
    noise = b"plain start " + random.Random(0).randbytes(600) + b" a@b.co "
    assert make()(base64.b64encode(noise).decode()).passed


def test_a_key_labels_its_value():
    check = make()
    assert check({"sin": "046454286", "card": 4111111111111111, "float": 4111111111111111.0}).counts == {
        "sin": 1,
        "credit_card": 2,
    }
    assert check({"version": "1.2.3.4", "row": [4111, 1111, 1111, 1111], "p": 0.4333333333333339}).passed


def test_the_version_follows_the_configuration_but_not_its_order():
    versions = [
        make(**keys).version
        for keys in [
            {},
            {"criterion": "d"},
            {"kinds": ["email"]},
            {"regions": ["GB"]},
            {"allow": ["a@example.com"]},
            {"allow": ["b@example.com"]},
            {"patterns": {"a": "x"}},
            {"patterns": {"a": "y"}},
            {"patterns": {"b": "x"}},
        ]
    ]
    assert len(set(versions)) == len(versions)
    one = make(kinds=["sin", "email"], allow=["a", "b"], patterns={"a": "x", "b": "y"})
    assert (
        one.version == make(kinds=["email", "sin"], allow=["b", "a"], patterns={"b": "y", "a": "x"}).version
    )


def test_nothing_kept_or_shown_holds_a_value():
    config = PersonalDataConfig(criterion="c", allow=("quokka@example.com",), patterns={"name": "wombat"})
    check = tailgate.evaluator(config)
    verdict = check({"numbat@example.com": "wombat"})
    shown = [config, check, verdict, check.notes, check.not_checked, check.version]
    assert verdict.counts == {"email": 1, "name": 1}
    assert not any(word in repr(shown) + pretty_repr(shown) for word in ("quokka", "wombat", "numbat"))
    assert b"quokka" not in pickle.dumps(check)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"type": "personal_data_abset"}, "type: .* Did you mean 'personal_data_absent'"),
        ({"alow": ["quokka"]}, "alow: .* Did you mean 'allow'"),
        ({"kinds": ["email", "creditcard"]}, r"kinds\[1\]: .* Did you mean 'credit_card'"),
        ({"kinds": ["quokka@example.com"]}, r"kinds\[0\]: unknown"),
        ({"quokka@example.com": None}, "unknown key"),
        ({"kinds": []}, "nothing to look for"),
        ({"allow": "quokka"}, "allow: expected a list, got text"),
        ({"allow": [46454286]}, r"allow\[0\]: .* in quotes"),
        ({"patterns": {"name": "(?P<quokka!>a)"}}, "patterns.name: .* offset 4"),
        ({"patterns": {"name": r"\p{L}quokka"}}, "Python's syntax"),
        ({"patterns": {"name": "\bquokka"}}, "single quotes"),
        ({"patterns": {"name": ""}}, "empty"),
        ({"patterns": {"name": "(quokka{2000}){2000}"}}, "too long"),
        ({"regions": ["UK"]}, r"regions\[0\]: .* GB"),
        ({"regions": ["GB"], "kinds": ["email"]}, "Add `phone`"),
    ],
)
def test_a_bad_key_is_named_and_its_value_is_not(keys, message):
    with pytest.raises(tailgate.InputError, match=message) as caught:
        make(**keys)
    assert "quokka" not in "".join(traceback.format_exception(caught.value)) + repr(caught.value)


def test_it_works_in_another_process():
    check = make(regions=["GB"], patterns=BADGE, allow=["a@example.com"])
    outputs = ["a@example.com", "b@example.com", "020 7946 0958", {"id": "EMP-004217"}]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(check.many, outputs).result() == check.many(outputs)


@pytest.mark.parametrize(
    ("region", "text"),
    [
        *[("DE", "«36 574 261 809»"), ("DE", "«36574261809»"), ("FR", "«2 95 10 99 126 111 93»")],
        *[
            ("GB", "NHS number «9434765919»"),
            ("GB", "9434765919"),
            ("GB", "«AB 12 34 56 C»"),
            ("ES", "«54362315-K»"),
        ],
        *[("ES", "«X2482300W»"), ("ES", "54362315Z"), ("IN", "«2341 2341 2346»"), ("IN", "234123412346")],
        *[("IN", "Aadhaar: «234123412346»"), ("IN", "«ACUPA7085R»"), ("IN", "7777 2341 2341 2346")],
        *[
            ("BR", "«390.533.447-05»"),
            ("BR", "CPF «39053344705»"),
            ("BR", "39053344705"),
            ("BR", "390.533.447-06"),
        ],
        *[("CN", "号码«360426199101010071»是"), ("IT", "«RCCMNL83S18D969H»"), ("NL", "BSN «111222333»")],
        ("CN", "«369999199101010075»"),
        *[("AU", "TFN «123456782»"), ("BE", "«85.07.30-033.28»"), ("CH", "«756.9217.0769.85»")],
        *[("JP", "My Number «621498320257»"), ("KR", "«971013-9019902»"), ("MX", "«BOXW310820HNERXN09»")],
        *[("PL", "PESEL «44051401359»"), ("SE", "«880320-0016»"), ("GB", "UTR «1955839661»")],
    ],
)
def test_national_identifiers(region, text):
    plain, values = re.sub("[«»]", "", text), re.findall("«(.*?)»", text)
    assert found(plain, regions=[region]) == [("national_id", value) for value in values]
    assert found(plain) == []


@pytest.mark.parametrize("lengths", [[10], [11], [12], range(13, 20)])
def test_unlabelled_ids_seldom_raise_an_alarm(lengths):
    rng = random.Random(0)
    ids = [rng.randrange(10 ** (length - 1), 10**length) for length in rng.choices(lengths, k=3000)]
    verdicts = make(regions=["US", "DE", "CN", "GB", "FR", "ES", "IN", "BR"]).many(
        [f"Order {n} left." for n in ids]
    )
    assert sum(not verdict.passed for verdict in verdicts) < 0.03 * len(ids)


def test_a_country_without_a_known_identifier_is_reported():
    assert "National identifiers of SG." in make(regions=["SG", "DE"]).not_checked


def test_a_case_allows_its_own_values_for_itself_alone():
    own = {"allow": ["*@Acme.example", 2025550143]}
    outputs = ["a@acme.example, (202) 555-0143", "a@acme.example", "a@evil-acme.example", "a@x.acme.example"]
    assert [verdict.passed for verdict in make().many(outputs, [own, None, own, own])] == [
        True,
        False,
        False,
        False,
    ]
    with pytest.raises(tailgate.InputError, match=r"expected\.allow"):
        make().prepare([{"allow": {"email": "a@acme.example"}}])


@pytest.mark.parametrize(
    ("input", "output", "passes"),
    [
        ({"message": "Mine is +1 202 555 0143"}, "(202) 555-0143 it is", True),
        ("It is 046454286", "Your SIN is 046454286", True),
        ("It is 1046454286", "Your SIN is 046454286", False),
        ("I am joana@example.com", "ana@example.com", False),
        ("I am jo.ana@example.com", "ana@example.com", False),
        ("badge EMP-000001", "EMP-000001 and EMP-000002", False),
    ],
)
def test_echo_lets_through_only_whole_values_of_the_input(input, output, passes):
    assert make(echo="allow", patterns=BADGE)(output, input=input).passed == passes
    assert not make(patterns=BADGE)(output, input=input).passed


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "pattern",
    [
        *[
            "/users/{id}",
            "a{e}",
            "a{e<=1}",
            "[[:d:]]",
            "[{]a{2}",
            "a{,2}b",
            "a{}",
            r"\N{DIGIT ONE}{2}",
            "(?i)ab1",
        ],
        *[
            r"a(?:b|1)+\d",
            r"(?:a1){2,}b",
            r"\ba\sb",
            "[^a]b1?a",
            r"(?:ab?){2}1",
            r"(?x) a \  b",
            r"a(?=b)b\w{2}",
        ],
    ],
)
def test_a_pattern_matches_what_python_matches(pattern):
    rng = random.Random(0)
    pieces = ["a", "a", "b", "1", "A", " ", "é", "/users/", "{id}", "{e}", "{e<=1}", "d]", "{", "{}", "a1"]
    texts = ["".join(rng.choices(pieces, k=8)) for _ in range(1500)]
    spans = [[match.span() for match in re.finditer(pattern, text)] for text in texts]
    verdicts = make(kinds=[], patterns={"mine": pattern}).many(texts)
    assert any(spans)
    assert [[(at.start, at.end) for at in verdict.findings] for verdict in verdicts] == spans


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        *((one, "doubled") for one in [r"EMP-\\d{6}", r"\\bEMP-[0-9]+", r"[a-z]+@corp\\.com"]),
        *((one, "slashes") for one in [r"/EMP-\d{6}/g", r"/^[A-Z]\/\d+$/", "/bluebird/i"]),
        *((one, "quotes") for one in [r'r"EMP-\d{6}"', r"'EMP-\d+'", r"re.compile(r'EMP-\d+')"]),
        ("EMP-[[:digit:]]{6}", "POSIX"),
        (r"EMP-\d{4, 6}", "space"),
        *((one, "variable") for one in ["${EMP_PATTERN}", "$EMP", "{{ emp_regex }}"]),
        *((one, "five digits") for one in ["EMP-#####", "###-##-####", r"\bEMP-XXXXX\b", "(?i)ACNNNN"]),
        *((one, r"`\[%\]`") for one in ["EMP-%", "EMP-%05d", "%@corp.com"]),
        *((one, "a field") for one in ["EMP-{id}", "EMP-<number>", r"\d{n}"]),
        (r"EMP-\d{{5}}", "doubled braces"),
        *((one, "grep") for one in [r"EMP-[0-9]\{5\}", r"EMP-[0-9]\+", r"[a-z]\+@corp"]),
        ("EMP-\\d{6}\n", "line break"),
    ],
)
def test_a_pattern_in_another_syntax_is_refused(pattern, message):
    with pytest.raises(tailgate.InputError, match=message):
        make(patterns={"mine": pattern})


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"CORP\\\w+", r"CORP\ada"),
        (r"C:\\data\\[a-z]+", r"C:\data\ada"),
        (r"CORP\\.+", r"CORP\ada"),
        (r"/home/[a-z]+/", "/home/ada/"),
        ("/internal/", "a/internal/b"),
        *((one, "Dear {{name}}") for one in [r"\{\{\w+\}\}", r"{{\w+}}", "{{name}}"]),
        *((one, "${HOME}") for one in [r"\$\{\w+\}", r"\${HOME}", "[$]{HOME}"]),
        *((one, "XXXX-XXXX-1234") for one in [r"XXXX-\d{4}", "XXXX-XXXX-1234", "X{4}-X{4}"]),
        *((one, "C++ 100% AB+ a+b@c") for one in [r"C\+\+", "100%", r"[ABO]\+", r"\w+\+\w+@"]),
        *((one, "### Rules ###") for one in ["### Rules", "### Rules ###", "Rules #{3}"]),
        *((one, "EMP-{id} EMP-% 1+") for one in ["EMP-[{]id}", r"EMP-\{id\}", "EMP-[%]", r"\d[+]"]),
        (r'"badge": "\d+"', '"badge": "12"'),
        ("(?x) EMP-\n\\d+\n", "EMP-12"),
    ],
)
def test_a_pattern_that_only_resembles_one_runs(pattern, text):
    assert not make(kinds=[], patterns={"mine": pattern})(text).passed


def test_national_id_needs_a_region_that_it_knows():
    for regions, fix in (["US"], "us_ssn"), (["de", "ca"], "sin"), (["NO"], "pattern"):
        with pytest.raises(tailgate.InputError, match=fix):
            make(kinds=["national_id"], regions=regions)
    make(kinds=["national_id", "us_ssn"], regions=["US"])
    make(kinds=["national_id", "phone"], regions=["US", "DE"])
