"""The command line."""

from reml_manifold.cli.program import main

__all__ = ["main"]
