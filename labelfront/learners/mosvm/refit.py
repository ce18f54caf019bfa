"""The chosen member, solved once more with the held-out rows among its training rows."""

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.learners.mosvm.dual import Candidate, Dual

_MOST_CHANGE = 1.5  # A refit may change the count of predicted rows by at most this factor.


def refit(member: Candidate, before: Dual, whole: Dual, threshold: float) -> Candidate | None:
    """The member at its own C on all of `whole`'s rows, starting from its α on `before`'s.

    None where its threshold would not carry over, as when a member is all but constant.
    """
    beta = np.zeros(len(whole.rows))
    beta[np.searchsorted(whole.rows, before.rows)] = member.beta
    now = whole.candidate(member.c, beta, member.image, member.outputs)
    for _ in range(4 * whole.work_bound):
        checkpoint()
        if (now := whole.improve(now, 1)).settled:
            break
    else:
        return None
    old, new = (
        np.count_nonzero(each.c * (each.outputs[before.rows] + dual.offset(each)) > threshold)
        for each, dual in ((member, before), (now, whole))
    )
    return now if max(old, new) <= _MOST_CHANGE * min(old, new) + 1 else None
