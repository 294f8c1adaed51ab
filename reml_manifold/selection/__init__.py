"""The choice of a model: the search, its criteria, and its constants."""
