"""pandas' periods, which Arrow holds as counts from 1970, spelled as its CSV files have them."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

_NAME = "pandas.period"
_UNITS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m"}
_UNITS |= {"s": "s", "S": "s"}
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")


def spelled_periods(field: Any, cells: Any) -> Any:
    """Any other column as it is."""
    metadata = field.metadata or {}
    if getattr(field.type, "extension_name", None) == _NAME:  # only once pandas has registered it
        about, cells = field.type.__arrow_ext_serialize__(), cells.storage
    elif metadata.get(b"ARROW:extension:name") == _NAME.encode():
        about = metadata[b"ARROW:extension:metadata"]
    else:
        return cells
    unit, _, end = json.loads(about)["freq"].lstrip("0123456789").partition("-")
    counts = cells.fill_null(0).to_numpy()
    if unit == "Q":
        texts = [f"{1970 + count // 4}Q{count % 4 + 1}" for count in counts.tolist()]
    elif unit == "W":
        last = (7 * counts - 4 + _WEEKDAYS.index(end)).astype("M8[D]")
        texts = [f"{day - 6}/{day}" for day in last]
    elif unit in _UNITS:
        times = counts.astype(f"M8[{_UNITS[unit]}]")
        texts = np.datetime_as_string(times.astype("M8[m]") if unit in "hH" else times).tolist()
    else:
        return cells
    return pa.array(texts, pa.string(), mask=np.asarray(cells.is_null()))
