"""Membership statistics of language models, from the log-probability of each token."""
