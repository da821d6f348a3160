"""Each framework behind one protocol: read records, score them, train again."""
