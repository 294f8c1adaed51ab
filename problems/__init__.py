"""Benchmark problems with known answers, and the experiments and timings on them."""
