"""Sphinx's settings for `make docs`. Its source is the whole checkout, so that all links hold."""

from probreg import __version__

project = "probreg"
release = __version__
root_doc = "docs/index"
include_patterns = ["README.md", "data/README.md", "docs/**", "notebooks/*.ipynb"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
nb_execution_mode = "off"  # `make notebooks` runs them
default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types
smartquotes = False  # quotes in docstrings are code
napoleon_use_param = False
napoleon_use_rtype = False
