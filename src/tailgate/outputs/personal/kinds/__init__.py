"""One module for each kind of personal data, named as the kind is.

Each has `SEARCHES`, or `searches(regions)`: functions that yield the spans of values in undisguised text, in
linear time. A function's key is its screen, a `Sign` that a text shows whenever the function finds a value.
`normalise(value)` gives what `allow` compares, unless that is the value without separators.
"""
