"""Decision trees, forests and boosted trees. The compiled tree growers are in `gini` and `histogram`."""
