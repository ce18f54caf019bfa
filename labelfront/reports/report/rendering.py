"""The templates, names and number formats that the report and the web page share."""

import re
from collections.abc import Mapping

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from labelfront.reports.charts import axes
from labelfront.reports.leading import leading_metrics
from labelfront_runtime.messages import counted

METRIC_NAMES = {
    "macro_f1": "Macro-F1",
    "micro_f1": "Micro-F1",
    "sample_f1": "Sample F1",
    "macro_f1_with_positives": "Macro-F1, labels with positives",
    "macro_precision": "Macro precision",
    "macro_recall": "Macro recall",
    "micro_precision": "Micro precision",
    "micro_recall": "Micro recall",
    "precision_at_1": "Precision@1",
    "precision_at_3": "Precision@3",
    "precision_at_5": "Precision@5",
    "precision_at_10": "Precision@10",
    "recall_at_1": "Recall@1",
    "recall_at_3": "Recall@3",
    "recall_at_5": "Recall@5",
    "recall_at_10": "Recall@10",
    "ndcg_at_3": "nDCG@3",
    "ndcg_at_5": "nDCG@5",
    "ndcg_at_10": "nDCG@10",
    "psp_at_1": "Propensity-scored precision@1",
    "psp_at_3": "Propensity-scored precision@3",
    "psp_at_5": "Propensity-scored precision@5",
    "psp_at_10": "Propensity-scored precision@10",
    "subset_accuracy": "Subset accuracy",
    "hamming_loss": "Hamming loss",
}
NO_VALUE = "–"


def environment(*loaders: BaseLoader) -> Environment:
    """Escapes everything. Templates come from `loaders`, or else from this package."""
    templates = Environment(
        loader=ChoiceLoader([*loaders, PackageLoader("labelfront.reports.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {"score": score, "count": count, "counted": counted, "figure": figure}
    templates.filters["worded"] = worded
    templates.globals |= {"METRIC_NAMES": METRIC_NAMES, "leading_metrics": leading_metrics}
    return templates


def score(value: float | None) -> str:
    return NO_VALUE if value is None else f"{value:z.3f}"


def count(value: int | None) -> str:
    return NO_VALUE if value is None else f"{value:,}"


def figure(value: float | None) -> str:
    return NO_VALUE if value is None else axes.figure(value)


def worded(message: str, titles: Mapping[str, str] | None = None) -> Markup:
    """A message in which each name between backticks is its title, or else is set as code."""
    pieces = re.split(r"`([^`]+)`", message)
    names = (
        f"“{titles[name]}”" if titles and name in titles else Markup("<code>%s</code>") % name
        for name in pieces[1::2]
    )
    pairs = zip(pieces[::2], [*names, ""], strict=True)
    return Markup().join(escape(text) + name for text, name in pairs)
