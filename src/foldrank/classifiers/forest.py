"""The documented import path of `RandomForest`."""

from foldrank.classifiers.trees.random_forest import RandomForest

__all__ = ["RandomForest"]
