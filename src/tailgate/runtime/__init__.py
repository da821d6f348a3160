"""Parallel work, progress, and importing the user's code."""
