"""Datasets in storage."""
