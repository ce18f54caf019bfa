"""The service's messages in the page's words: a field's title in place of its name in the API."""

from markupsafe import Markup

from labelfront.reports.report import rendering

FIELD_TITLES = {
    "labels": "Label columns",
    "label_file": "Label file",
    "columns": "Read as",
    "delimiter": "Cell separator",
    "label_separator": "Tag separator",
    "label_key": "Key of a tag’s name",
    "label_yes": "Words for yes",
    "exact_labels": "Spelling of tags",
    "encoding": "Encoding",
    "sheet": "Worksheet",
    "missing": "Missing values",
    "decimal": "Decimal mark",
    "date_order": "Dates",
    "header": "Header row",
    "header_rows": "Rows of the header",
    "exact": "Keep as written",
    "names": "Column names",
    "skip_rows": "Lines above the table",
    "quoting": "Quotes",
    "exclusive": "Labels in a row",
    "unlabeled_rows": "Rows with no label",
    "split": "Validate on",
    "group": "Unseen groups",
    "metric": "Metric",
    "min_precision": "Minimum precision",
    "method": "Method",
    "test_dataset": "Test file",
    "retry": "Retry",
}


def worded(message: str) -> Markup:
    """`static/dom.js` does the same to the messages that scripts show."""
    return rendering.worded(message, FIELD_TITLES)
