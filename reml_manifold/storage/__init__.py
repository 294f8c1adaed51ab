"""Saved models as documents: their schema, their older versions, and their files."""
