"""What training leaves behind: each label's result, the metrics, and the job's artifacts."""

from labelfront.results.label import LabelResult

__all__ = ["LabelResult"]
