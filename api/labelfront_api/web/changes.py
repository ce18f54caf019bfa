"""In words, what `/thresholds` or `reselect` was asked for a label."""

from collections.abc import Mapping
from typing import Any


def change_in_words(asked: Mapping[str, Any] | int) -> str:
    """`asked` is a `Target.asked`, or a member of a front."""
    if isinstance(asked, int):
        return f"member {asked}"
    if "never" in asked:
        return "banned" if asked["never"] else "ban lifted"
    if "probability" in asked:
        return f"probability {asked['probability']:.3g}"
    if "min_precision" in asked:
        return f"precision of {asked['min_precision']:g} or more"
    return f"best F{asked['beta']:g}" if "beta" in asked else f"best {asked['metric']}"
