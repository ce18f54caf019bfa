"""Datasets, jobs, the runner and storage."""
