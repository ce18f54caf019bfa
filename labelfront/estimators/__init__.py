"""scikit-learn estimators over the service's learners. They train in this process, without Ray."""

from labelfront.estimators.classifiers import MOSVMClassifier, VMFClassifier

__all__ = ["MOSVMClassifier", "VMFClassifier"]
