"""Parsing and validation of study files. This package imports neither pandas nor scikit-learn."""
