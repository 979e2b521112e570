"""Running a study: the rule graph, the cache, worker processes and the Snakemake adapter."""
