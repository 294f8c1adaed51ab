"""Files in and out: CSV, Excel and Parquet tables as users save them."""

from reml_manifold.io.reading import read_curves, read_outcomes
from reml_manifold.io.tables import read_table
from reml_manifold.io.writing import staged_directory, write_table

__all__ = ["read_curves", "read_outcomes", "read_table", "staged_directory", "write_table"]
