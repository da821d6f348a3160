"""Membership risk from any source: one record of evidence, and one climb to a decision."""
