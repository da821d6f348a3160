from typing import Literal

import msgspec
import pytest

from tailgate import InputError
from tailgate.files.stored import read_stored


class Record(msgspec.Struct):
    decision: Literal["PASS"]


def test_an_error_gives_the_key_and_not_the_value(tmp_path):
    (tmp_path / "a.json").write_text('{"format": 1, "decision": "PLANTED"}')
    with pytest.raises(InputError, match=r"not a Tailgate report \(at `\$.decision`\)") as error:
        read_stored(tmp_path / "a.json", Record, what="report", newest=1)
    assert "PLANTED" not in str(error.value)


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "a.json").write_text('{"format": 2, "decision": "PASS"}')
    assert read_stored(tmp_path / "a.json", Record, what="report", newest=2).decision == "PASS"
    with pytest.raises(InputError, match="Upgrade Tailgate"):
        read_stored(tmp_path / "a.json", Record, what="report", newest=1)
