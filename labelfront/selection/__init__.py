"""Folds, cross-fitting, thresholds and calibration, for all learners."""
