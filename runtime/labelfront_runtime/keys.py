"""Keys such as `store_id`, which a model knows only by hash."""

from typing import Any

import numpy as np

from labelfront_runtime.arrays import Array
from labelfront_runtime.views.counts import hash_terms

MISSING_KEY = 0


def key_hashes(cells: Any) -> Array:
    """A uint64 for each string of an Arrow array, or `MISSING_KEY`."""
    coded = cells.dictionary_encode()
    hashes = np.append(hash_terms("category", coded.dictionary), np.uint64(MISSING_KEY))
    return np.asarray(hashes[coded.indices.fill_null(-1).to_numpy()])
