import pytest

from tailgate.files.dotted import field_at

VALUE = {"a": {"b.c": {"d": 1}, "b": {"c": {"e": 2}}}, "turns": [{"text": "x"}, {}, {"text": None}]}


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("$", VALUE),
        ("a.b.c.d", 1),
        ("a.b.c.e", 2),
        ('$.a["b.c"].d', 1),
        ("turns[0].text", "x"),
        ("turns.-1.text", None),
        ("turns[*].text", ["x", None]),
        ("turns.text", ["x", None]),
    ],
)
def test_paths(path, found):
    assert field_at(VALUE, path) == found


@pytest.mark.parametrize("path", ["b", "a.b.c.d.e", "turns[3]", "turns[1].text", "turns.role"])
def test_a_path_to_nothing(path):
    with pytest.raises(LookupError):
        field_at(VALUE, path)
