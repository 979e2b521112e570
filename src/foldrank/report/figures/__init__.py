"""Functions that plot data as Matplotlib figures."""
