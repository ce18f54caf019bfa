"""Parameters of the method that spends more on every view."""

from labelfront.learners.guided.params import ViewParams


class AutoParams(ViewParams, frozen=True):
    pass
