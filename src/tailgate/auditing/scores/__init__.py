"""The scores file, which holds the signals of a model and of its reference models."""
