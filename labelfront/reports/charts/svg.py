"""SVG elements. Every string is escaped, unless it is already `Markup`."""

import re
from collections.abc import Iterable

from markupsafe import Markup, escape

INK = "currentColor"
GREY = "#9aa4b2"
BLUE, ORANGE, GREEN = "#2f6fde", "#dd6b13", "#14935f"
FONT_SIZE = 12
LETTER_WIDTH = 6.4  # a generous mean, at that size

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def element(tag: str, /, *children: str, **attributes: str | float) -> Markup:
    """`stroke_width` is written `stroke-width`, and `class_` is written `class`."""
    spelled = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_spelled(value)}"'
        for name, value in attributes.items()
    )
    return Markup(f"<{tag}{spelled}>{''.join(map(_spelled, children))}</{tag}>")


def text(content: str, x: float, y: float, anchor: str = "start", **style: str | float) -> Markup:
    return element("text", content, x=x, y=y, text_anchor=anchor, **{"fill": INK, **style})


def document(title: str, size: tuple[float, float], parts: Iterable[Markup]) -> Markup:
    """A whole picture. A page's style sheet may set its `color` and the fill of its `.paper`."""
    return element(
        "svg",
        element("title", title),
        element("rect", class_="paper", width="100%", height="100%", fill="#fff"),
        *parts,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {size[0]} {size[1]}",
        width=size[0],
        height=size[1],
        role="img",
        aria_label=title,
        color="#1b2430",
        font_family="system-ui, sans-serif",
        font_size=FONT_SIZE,
    )


def shortened(content: str, width: float) -> str:
    """As much of a text as fits into `width` pixels."""
    letters = int(width / LETTER_WIDTH)
    return content if len(content) <= letters else content[: letters - 1] + "…"


def _spelled(value: str | float) -> str:
    if isinstance(value, Markup):
        return value
    if isinstance(value, str):
        return escape(_NOT_IN_XML.sub("\ufffd", value))
    return f"{round(value, 2):g}"
