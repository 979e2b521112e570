"""scikit-learn transformers. `registry` lists them without importing them."""
