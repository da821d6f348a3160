"""From evidence to a decided rule: a prediction first, then more reference models until it is decided."""
