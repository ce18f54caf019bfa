"""Rows whose text holds the names of their labels."""

import numpy as np
import pandas as pd

NAMES = {"p1": "Glacier", "p2": "Volcano", "p3": "Desert", "p4": "Rainforest", "p5": "Lagoon"}
VOCABULARY = {"vocabulary": True}


def rows_about(labels, count, most=2):
    rng = np.random.default_rng(count)
    tags = [rng.choice(labels, rng.integers(1, most + 1), replace=False) for _ in range(count)]
    filler = rng.choice(["we", "saw", "a", "small", "old", "far", "map", "of", "the"], (count, 6))
    texts = [
        " ".join([*words, *map(NAMES.get, row)]) for words, row in zip(filler, tags, strict=True)
    ]
    return pd.DataFrame({"body": texts, "tags": list(map("|".join, tags))})
