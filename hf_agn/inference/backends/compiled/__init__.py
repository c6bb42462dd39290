"""The back end of a student's table: loops that Numba compiles on first use, and caches."""
