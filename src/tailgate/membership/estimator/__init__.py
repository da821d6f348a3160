"""Predicting the risk from losses, with no reference models."""
