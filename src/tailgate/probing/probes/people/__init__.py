"""The table of people, and the leaks about them that no exact value proves."""
