"""Instance generators that need loops. Each is written in JAX and, for the CPU, in Numba, with the same results."""
