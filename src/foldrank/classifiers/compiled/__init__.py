"""Building blocks of Numba kernels. Only `jit` uses Numba's private API."""
