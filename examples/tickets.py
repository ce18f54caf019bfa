"""Writes made-up support tickets into the current folder, for docs/guides/tickets.md.

`january.csv` and `february.csv` have tags, and `march.csv` has none. The tag `outage` first appears
in February. A few tags are wrong, as in real data.
"""

import csv
import random

COMPLAINTS = {
    "billing": [
        "I was charged twice for {thing}",
        "the invoice for {thing} shows the wrong amount",
        "please refund {thing}",
        "my card was declined when I paid for {thing}",
    ],
    "login": [
        "I cannot sign in to {place}",
        "the password reset mail for {place} never came",
        "{place} says that my account is locked",
        "the login code for {place} is always wrong",
    ],
    "bug": [
        "{place} crashes when I open {thing}",
        "the export button in {place} does nothing",
        "{place} shows an error instead of {thing}",
        "the totals in {place} are wrong since the update",
    ],
    "shipping": [
        "{thing} has still not arrived",
        "the parcel with {thing} was damaged",
        "the tracking number for {thing} shows nothing",
        "{thing} went to my old address",
    ],
    "fax": ["please send {thing} by fax", "your fax line is always busy"],
    "outage": [
        "{place} is down for our whole team",
        "{place} has been offline since this morning",
        "nobody here can reach {place}",
    ],
}
THINGS = ["my order", "the last delivery", "our subscription", "the replacement", "the gift box"]
PLACES = ["the app", "the website", "the dashboard", "the portal"]
OPENINGS = ["", "", "Hello, ", "Hi team, ", "Good morning, ", "Once again "]
CLOSINGS = ["", "", " Thanks.", " Please help.", " This is urgent!", " Any news?"]


def ticket(rng: random.Random, topics: list[str]) -> tuple[str, list[str]]:
    tags = rng.sample(topics, rng.choice([1, 1, 1, 2]))
    complaints = ", and ".join(rng.choice(COMPLAINTS[tag]) for tag in tags)
    complaints = complaints.format(thing=rng.choice(THINGS), place=rng.choice(PLACES))
    text = f"{rng.choice(OPENINGS)}{complaints}.{rng.choice(CLOSINGS)}"
    if rng.random() < 0.03:
        tags = [rng.choice(topics)]
    return text[0].upper() + text[1:], tags


def write(name: str, numbers: range, topics: list[str], *, tagged: bool = True) -> None:
    rng = random.Random(name)
    rows = [["ticket_id", "plan", "text", "tags"]]
    for number in numbers:
        text, tags = ticket(rng, topics)
        rows.append([f"T-{number}", rng.choice(["free", "pro", "team"]), text, ",".join(tags)])
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows(row if tagged else row[:-1] for row in rows)


if __name__ == "__main__":
    write("january.csv", range(1000, 1500), [tag for tag in COMPLAINTS if tag != "outage"])
    write("february.csv", range(1500, 1900), list(COMPLAINTS))
    write("march.csv", range(1900, 2200), list(COMPLAINTS), tagged=False)
