"""Parameters of the method that picks between linear and kernel models."""

from labelfront.selection.params import MetricParams


class AutoParams(MetricParams, frozen=True):
    pass
