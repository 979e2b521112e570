"""Classifiers on features from random or fixed convolutions of curves."""

from foldrank.classifiers.rocket.classifiers import Hydra, MiniRocket, MultiRocket, MultiRocketHydra

__all__ = ["Hydra", "MiniRocket", "MultiRocket", "MultiRocketHydra"]
