"""The multi-objective SVM."""
