import os

# The tests run in parallel, and library threads that spin for a busy core make small fits 100 times slower.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
