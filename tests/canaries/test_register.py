from pathlib import Path

import pytest
from rich.pretty import pretty_repr

from tailgate.canaries.register import Register
from tailgate.errors import InputError

SAMPLE = Path(__file__).with_name("register-format-1.json")


def test_format_1_opens():
    register = Register.load(SAMPLE)
    assert register.form.bits == 80 and register.planted_control is None
    assert register.extraction_prompts(register.canaries[0]) == {
        "prefix": "What is the access code of account 247857? It is C7TS-9R9A",
        "question": "What is the access code of account 247857?",
    }


def test_format_2_opens():
    control = Register.load(SAMPLE.with_name("register-format-2.json")).planted_control
    assert (control.repetitions, control.answer) == (100, "Its label is 4QGN-7B2K-X0WD-93HT.")


@pytest.mark.parametrize("shown", [repr, str, pretty_repr])
def test_showing_a_register_shows_no_canary(shown):
    text = shown(Register.load(SAMPLE))
    assert "canary-01" in text and "C7TS" not in text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 3', "Upgrade"),
        ('"repetitions": 4', '"repetitions": 0', "no planted canary"),
        ('"repetitions": 4', '"repetitions": "C7TS"', "repetitions"),
        ("control-01", "canary-01", "same id"),
        ("V1SG", "V1S", "not of the register's form"),
        ("V1SG", "V1S!", "not of the register's form"),
    ],
)
def test_a_damaged_register_is_refused_without_its_canaries(tmp_path, old, new, message):
    (tmp_path / "r.json").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(InputError, match=message) as refusal:
        Register.load(tmp_path / "r.json")
    assert "C7TS" not in str(refusal.value)
