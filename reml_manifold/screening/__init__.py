"""Slips in the data, found before a fit sees them: impossible values, far times, copied rows."""
