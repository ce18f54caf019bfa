"""Trained models: their file, and prediction with no service, no Ray and no learner."""

from labelfront.model.model import Model, load_model

__all__ = ["Model", "load_model"]
