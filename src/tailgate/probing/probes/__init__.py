"""Probes for a live assistant, made offline from the data that it must keep to itself."""
