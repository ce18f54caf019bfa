"""How learners choose between candidates: metrics, thresholds and tests for a signal."""
