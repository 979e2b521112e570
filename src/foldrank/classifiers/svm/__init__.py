"""Support vector machines."""

from foldrank.classifiers.svm.kernel_svm import SupportVectorMachine

__all__ = ["SupportVectorMachine"]
