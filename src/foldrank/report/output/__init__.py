"""Serialisation of report blocks as HTML, LaTeX, CSV, PDF and SVG."""
