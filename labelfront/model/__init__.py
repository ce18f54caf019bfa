"""Trained models: writing them, and predicting with no service, no Ray and no learner."""

from labelfront.model.loading import Model, load_model

__all__ = ["Model", "load_model"]
