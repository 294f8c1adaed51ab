"""Files in and out: CSV, Excel and Parquet tables as users save them."""

from reml_manifold.files.reading import read_curves, read_outcomes
from reml_manifold.files.tables import read_table
from reml_manifold.files.writing import staged_directory, write_table

__all__ = ["read_curves", "read_outcomes", "read_table", "staged_directory", "write_table"]
