"""Solvers compared on equal terms."""
