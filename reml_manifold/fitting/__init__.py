"""From an objective to a chosen model: solving, learning the smoothing, and the search."""
