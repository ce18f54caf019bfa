"""Generated files for the pages to show."""

import numpy as np
import pandas as pd

from labelfront.synthetic import spiral

TOPICS = {
    "billing": "invoice charged twice receipt vat payment card",
    "delivery": "parcel late courier tracking arrived missing address",
    "login": "password locked reset code account expired signin",
    "refund": "money back return cancel refund unwanted credit",
    "crash": "crash freezes error blank screen restart update",
    "performance": "slow loading timeout lag spinner minutes waiting",
    "privacy": "delete data consent export tracking cookies personal",
    "mobile": "phone android tablet app screen battery update",
    "pricing": "price discount plan upgrade expensive student credit",
    "praise": "thanks great love brilliant helpful team quick",
    "outage": "down everyone unreachable status timeout error urgent",
    "feature request": "wish add option could export dark shortcut",
}
FILLER = "my the is please we it again today hello since with not and for can you why"
UNTIDY = ["<b>x", "../x", "日本語", "a&b \"c\" 'd'"]


def tickets(rows=400, names=tuple(TOPICS), seed=0):
    """Support tickets with an id, a text, a category, a number and a column of tags."""
    rng = np.random.default_rng(seed)
    words = [topic.split() for topic in TOPICS.values()][: len(names)]
    shares = 1 / np.arange(1, len(names) + 1)
    records = []
    for row in range(rows):
        topics = rng.choice(len(names), rng.integers(1, 3), False, shares / shares.sum())
        said = [word for topic in topics for word in rng.choice(words[topic], rng.integers(1, 5))]
        said += [*rng.choice(FILLER.split(), 6), *rng.choice(np.ravel(words), 4)]
        records.append(
            {
                "ticket_id": f"T{seed}-{row:05}",
                "message": " ".join(rng.permutation(said)),
                "channel": rng.choice(["mail", "chat", "phone"]),
                "age": rng.integers(18, 80),
                "tags": "|".join(names[topic] for topic in topics),
            }
        )
    return pd.DataFrame(records)


def spirals(rows=300):
    points, arm = spiral(rows)
    return pd.DataFrame({"east": 100 + 10 * points[:, 0], "north": points[:, 1], "arm": arm})


def csv(frame):
    return frame.to_csv(index=False).encode()


def upload(content, name="tickets.csv"):
    """A file as Playwright takes it."""
    return {"name": name, "mimeType": "text/csv", "buffer": content}
