"""Build a pipeline, tune it and cross-validate it. `cross_validation.evaluate_cells` runs one job."""
