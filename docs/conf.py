"""Sphinx settings. Build the manual with ``sphinx-build docs docs/_build``."""

project = "reml-manifold"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
autodoc_default_options = {"members": True, "member-order": "bysource"}
# scikit-learn adds these methods itself, with links into its own manual.
_ADDED = ("fit", "transform", "inverse_transform", "predict", "score")
autodoc_default_options["exclude-members"] = ",".join(f"set_{name}_request" for name in _ADDED)
autodoc_typehints = "none"
myst_heading_anchors = 3
napoleon_use_ivar = True
