"""Which metrics the terminal, the pages and the report lead with."""

from collections.abc import Container

# Among this many labels most are rare, so macro-F1 says little of what a row is given.
MANY_LABELS = 100
BY_THRESHOLD = ("macro_f1", "micro_f1", "micro_precision", "micro_recall")
BY_RANK = ("precision_at_1", "precision_at_3", "precision_at_5", "micro_f1")


def leading_metrics(labels: int, available: Container[str]) -> tuple[str, ...]:
    """`available` are the job's metrics. Those of an earlier release may lack the ranked ones."""
    return BY_RANK if labels >= MANY_LABELS and BY_RANK[0] in available else BY_THRESHOLD
