"""A front and its choice as `LabelFit.arrays`. `members` reads them, and describes them."""

from typing import Any

import numpy as np

from labelfront.learners.base import TrainingData
from labelfront.learners.mosvm.choice import MemberChoice
from labelfront.learners.mosvm.dual import Candidate, Dual
from labelfront.learners.mosvm.spaces import BlockSpace
from labelfront_runtime.arrays import Array


def pack_coefficients(index: Array, table: Array) -> dict[str, Array]:
    """The stored form of a table of members by `index`."""
    used = table.any(axis=0)
    table = table[:, used]
    changed = np.vstack([table[:1] != 0, table[1:] != table[:-1]])
    return {"index": index[used], "changed": np.packbits(changed, axis=1), "values": table[changed]}


def coefficients_of(
    data: TrainingData, dual: Dual, members: list[Candidate]
) -> tuple[Array, Array, Array]:
    """The members, over C, in terms of the rows or features as a model sees them.

    Gives those rows or features, a table of coefficients for them, and what each member's scores
    gain by leaving the centred space.
    """
    shared = data.shared
    if "gram" not in shared:
        weights = np.array([member.image for member in members])
        if "projection" in shared:  # these cancel each other, and need all their digits
            return shared["landmarks"], weights @ shared["projection"].T, weights @ shared["mean"]
        return shared["columns"], weights.astype(np.float32), weights @ shared["mean"]
    betas = np.array([member.beta for member in members])
    centre = shared["centre"][dual.rows]
    if "columns" in shared:
        weights = BlockSpace(data).weights(betas, dual.rows)
        return shared["columns"], weights.astype(np.float32), betas @ centre
    rounded = betas.astype(np.float32)
    return dual.rows, rounded, rounded @ centre


def pack_refit(
    data: TrainingData, dual: Dual, member: Candidate, position: int
) -> tuple[dict[str, Any], dict[str, Array]]:
    index, (coefficients,), (shift,) = coefficients_of(data, dual, [member])
    figures = {
        "member": position,
        "C": member.c,
        "intercept": member.c * (dual.offset(member) - float(shift)),
        "support_vectors": int(np.count_nonzero(member.beta)),
    }
    used = coefficients != 0
    return figures, {"refit_index": index[used], "refit_values": coefficients[used]}


def pack_choice(choice: MemberChoice, held: Array) -> dict[str, Array]:
    return {
        "held": held.astype(np.int32),
        "heldout": choice.by_member,
        "chosen": np.array([choice.selected]),
        "chosen_heldout": choice.heldout.astype(np.float32),
        "chosen_thresholds": choice.thresholds.astype(np.float32),
        "local": np.concatenate(choice.gained).astype(np.int32),
        "local_starts": np.cumsum([0, *map(len, choice.gained)]),
    }
