"""Reading an output: its strings, its letters, and what escapes and disguises stand for."""
