"""Threshold rules, scored on held-out groups."""
