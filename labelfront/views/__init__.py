"""Fitting what becomes of a row."""
