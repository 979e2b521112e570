"""scikit-learn classifiers, one module or package per family. `registry` lists them without importing them."""
