"""Every view. A new one is a file of its own, and a line here."""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from labelfront.views.base import View

# A model's features lie in this order.
VIEWS = {
    "linear": "linear:Linear",
    "additive": "additive:Additive",
    "trees": "trees:BoostedTrees",
    "kernel": "kernel:KernelView",
    "rates": "rates:Rates",
    "characters": "characters:Characters",
    "names": "names:Names",
    "encoder": "encoder:Encoded",
}

if TYPE_CHECKING:
    ViewName = str
else:  # The parameter `encoder` brings that view in.
    ViewName = Literal[tuple(name for name in VIEWS if name != "encoder")]


@cache
def view(name: str) -> "View":
    """It is imported on use, since a process that only checks a job's spec needs none."""
    made: View = resolve_name(f"labelfront.views.{VIEWS[name]}")()
    return made
