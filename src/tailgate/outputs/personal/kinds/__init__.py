"""One module for each kind of personal data, named as the kind is.

Each has `SCREEN`, an RE2 pattern that matches within every value whatever surrounds it; `find(text)`, the
spans of the values in undisguised text, in linear time; and `normalise(value)`, which `allow` compares,
unless that is the value without separators.
"""
