"""Kernels that grow classification trees by Gini impurity, for the forests and AdaBoost."""
