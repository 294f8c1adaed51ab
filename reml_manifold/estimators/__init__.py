"""Estimators in the user's units, with the conventions of scikit-learn."""
