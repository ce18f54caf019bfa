"""From raw held-out scores to decisions: thresholds, calibration, classes and hierarchies."""
