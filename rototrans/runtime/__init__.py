"""Errors, MPI, the cache, memory, progress and compiling."""
