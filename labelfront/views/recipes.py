"""How the models of a view are made. The guided learner has a solver for each kind of recipe."""

from typing import NamedTuple

from labelfront_runtime.arrays import Array

# How a feature's prior variance follows its relevance to the label.
EVEN, CORRELATION, SQUARED_CORRELATION, SEPARATION = range(4)


class Recipe(NamedTuple):
    """A linear model."""

    hinge: bool  # the squared hinge, or else ridge
    cost: float  # C, for features of unit total variance
    balance: float  # a positive counts as (negatives / positives)^balance negatives
    relevance: int


class Boosting(NamedTuple):
    """Boosted trees."""

    rounds: int  # at least
    rate: float
    leaves: int  # at most
    leaf_rows: int
    l2: float
    columns: float  # the share of the columns that a tree may split on is this over √columns

    def sized(self, rarer: float) -> "Boosting":
        """The recipe for a label whose rarer class has so many rows.

        Few rows support only small trees, and thousands support more rounds. Stopping early would
        find that out too, but from held-out rows, whose scores it would flatter.
        """
        leaves = min(max(int(rarer**0.5), 8), self.leaves)
        longer = min(max((rarer / 2000) ** 0.5, 1), 1.7)
        return self._replace(rounds=round(longer * self.rounds), leaves=leaves)


class Family(NamedTuple):
    """Models that learn from the same features, and are fitted together."""

    view: str
    features: Array  # ascending
    recipes: tuple[Recipe, ...] | Boosting
    # Recipes whose mean is one direction of the search. Without pools, each is its own.
    pools: tuple[tuple[int, ...], ...] = ()
    groups: Array | None = None  # of each feature, where groups learn their prior variances


ONE_POOL = (tuple(range(8)),)
LINEAR = (
    Recipe(True, 0.2, 0.0, EVEN),
    Recipe(True, 1.0, 0.0, EVEN),
    Recipe(False, 0.05, 0.5, EVEN),
    Recipe(True, 0.03, 0.5, CORRELATION),
    Recipe(True, 0.3, 0.0, CORRELATION),
    Recipe(True, 1.0, 0.0, SQUARED_CORRELATION),
    Recipe(True, 0.3, 0.0, SEPARATION),
    Recipe(True, 0.05, 0.5, SEPARATION),
)
# These recipes suit dense features, none of which means much by itself.
SMOOTH = (
    Recipe(True, 0.3, 0.5, EVEN),
    Recipe(True, 1.0, 0.0, EVEN),
    Recipe(True, 1.0, 0.5, EVEN),
    Recipe(True, 3.0, 0.0, EVEN),
    Recipe(True, 10.0, 0.0, EVEN),
    Recipe(False, 0.5, 0.0, EVEN),
    Recipe(False, 2.0, 0.0, EVEN),
    Recipe(True, 0.5, 0.0, CORRELATION),
)
