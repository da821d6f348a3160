"""Systems under test: where the outputs of a run come from."""
