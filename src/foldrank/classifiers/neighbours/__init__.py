"""Nearest-neighbour classifiers of feature vectors and of curves."""

from foldrank.classifiers.neighbours.nearest import NearestNeighbours

__all__ = ["NearestNeighbours"]
