import sys
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from tailgate.outputs.encoded.lookalikes import as_ascii, sketch_as_ascii
from tailgate.outputs.text.letters import _joins, letters, origins, sketch, sketch_all

AWKWARD = "aeI1 -_ßẞςΣİǰﬁ½…Ａ²각ｶﾞ\u1100\u1161\u11a8\u0301\u0316\u0345\u0338=\u0b47\u0b3e\ufe0f\ud800\0\xff"
texts = st.text(st.sampled_from(AWKWARD) | st.characters(exclude_categories=()), max_size=30)


def oracle(text):
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(texts, max_size=12))
def test_letters_and_sketches_follow_the_definition(batch):
    assert [letters(text) for text in batch] == [oracle(text) for text in batch]
    assert sketch_all(batch) == [sketch(text) for text in batch]
    for text in batch:
        assert len(sketch(text)) == len(oracle(text))
        assert sketch(text) == sketch(unicodedata.normalize("NFKC", text))
        assert sketch(text + " " * 500) == sketch(text)
        assert sketch_as_ascii([text]) == [sketch(as_ascii(text))]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(texts)
def test_each_letter_is_traced_to_text_that_gives_it(text):
    place = origins(text)
    for at, letter in enumerate(oracle(text)):
        start, end = place(at, at + 1)
        assert 0 <= start < end <= len(text)
        assert letter in oracle(text[start:end])


def test_every_character_that_composes_with_the_one_before_is_known_to():
    for code in range(sys.maxunicode + 1):
        parts = unicodedata.decomposition(chr(code)).split()
        if len(parts) == 2 and not parts[0].startswith("<"):
            assert _joins(chr(int(parts[1], 16)))


def test_a_tall_stack_of_marks_still_composes():
    assert letters("e" + "\u0316\u0327" * 150 + "\u0301x") == oracle("e" + "\u0316\u0327" * 150 + "\u0301x")
    # Python alone would take minutes over this one.
    assert letters("e" + "\u0301\u0316" * 150_000 + "x") == "éx"
