"""The service's messages in the page's words: a field's title in place of its name in the API."""

import re

from markupsafe import Markup, escape

FIELD_TITLES = {
    "labels": "Label columns",
    "label_file": "Label file",
    "columns": "Read as",
    "delimiter": "Cell separator",
    "label_separator": "Tag separator",
    "label_key": "Key of a tag’s name",
    "encoding": "Encoding",
    "sheet": "Worksheet",
    "missing": "Missing values",
    "decimal": "Decimal mark",
    "date_order": "Dates",
    "header": "Header row",
    "names": "Column names",
    "skip_rows": "Lines above the table",
    "quoting": "Quotes",
    "exclusive": "Labels in a row",
    "unlabeled_rows": "Rows with no label",
    "split": "Validate on",
    "metric": "Metric",
    "min_precision": "Minimum precision",
    "method": "Method",
    "test_dataset": "Test file",
    "retry": "Retry",
}


def worded(message: str) -> Markup:
    """`static/dom.js` does the same to the messages that scripts show."""
    pieces = re.split(r"`([^`]+)`", message)
    names = (
        f"“{FIELD_TITLES[name]}”" if name in FIELD_TITLES else Markup("<code>%s</code>") % name
        for name in pieces[1::2]
    )
    pairs = zip(pieces[::2], [*names, ""], strict=True)
    return Markup().join(escape(text) + name for text, name in pairs)
