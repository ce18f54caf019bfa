"""From rows as they were read to the matrix that learners and models take."""

from labelfront.features.preprocessor import Preprocessor

__all__ = ["Preprocessor"]
