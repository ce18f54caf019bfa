"""A column's entry in `drift.json` in words, for the terminal and the pages."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from labelfront_runtime.messages import shown

Entry = Mapping[str, Any]


def findings(column: Entry) -> list[str]:
    """A line for each reason. Entries of release 0.2.0 lack some of the figures."""
    return [_finding(column, reason) for reason in column["reasons"]]


def shift(pair: Entry) -> str:
    return f"{_percent(pair['training'])} → {_percent(pair['new'])}"


def _finding(column: Entry, reason: str) -> str:
    if reason == "missing":
        return f"Missing in {shift(column['missing'])} of the rows"
    if reason == "range":
        line = f"{_percent(column['outside'])} lie outside the training range"
        unsaid = column.get("changed") and "values" not in column["reasons"]
        return f"{line}: {_shares(column['changed'])}" if unsaid else line
    if reason == "length":
        return "The texts are of another length"
    if reason == "unseen":
        line = f"Unknown {'words' if column['kind'] == 'text' else 'categories'}"
        line += f": {shift(column['unseen'])}"
        named = [
            f"{shown(e['value'])} ({_percent(e['new'])})" for e in column.get("new_values", ())
        ]
        return f"{line}. New: {', '.join(named)}" if named else line
    if column.get("changed"):
        return f"Other shares: {_shares(column['changed'])}"
    return _other_numbers(column) if "median" in column else "Other values"


def _other_numbers(column: Entry) -> str:
    """Where most rows have one value, the median stays put however much the rest moves."""
    spell, parts = _date if column["kind"] == "date" else _number, []
    if below := column.get("below"):
        side = "before" if column["kind"] == "date" else "below"
        parts.append(f"{shift(below)} lie {side} about {spell(below['value'])}")
    if None not in column["median"].values():
        medians = column["median"]["training"], column["median"]["new"]
        before, after = map(spell, medians if column["kind"] == "date" else _rounded(*medians))
        if before != after:
            parts.append(f"the median went from about {before} to about {after}")
    subject = "Other dates" if column["kind"] == "date" else "Other values"
    return f"{subject}: {', and '.join(parts)}" if parts else subject


def _rounded(first: float, second: float) -> tuple[float, ...]:
    """To three digits, or to as many as tell them apart."""
    pairs = (tuple(float(f"{x:.{digits}g}") for x in (first, second)) for digits in range(3, 8))
    return next((pair for pair in pairs if pair[0] != pair[1]), (first, first))


def _shares(changed: Sequence[Entry]) -> str:
    def spell(value: str | float) -> str:
        return shown(value) if isinstance(value, str) else _number(value)

    return ", ".join(f"{spell(each['value'])} in {shift(each)}" for each in changed)


def _percent(share: float | None) -> str:
    return f"{100 * (share or 0):.3g}%"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e7 <= abs(value) < 1e15 else f"{value:,.7g}"


def _date(seconds: float) -> str:
    try:
        return (datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)).date().isoformat()
    except OverflowError:  # A rough figure near the year 1 or 9999 may lie beyond it.
        return "the calendar's end"
