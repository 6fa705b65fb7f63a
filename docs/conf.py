"""Sphinx's settings for `make docs`. Its source is the whole checkout, so that all links hold."""

import re
from pathlib import Path

from probreg import __version__

project = "probreg"
release = __version__
root_doc = "docs/index"
include_patterns = ["README.md", "data/README.md", "docs/**", "notebooks/*.ipynb"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
nb_execution_mode = "off"  # `make notebooks` runs them; the tutorial asks to be run
default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types
smartquotes = False  # quotes in docstrings are code
napoleon_use_param = False
napoleon_use_rtype = False
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 300
nb_merge_streams = True
nb_output_stderr = "remove"  # progress bars

RUN = """---
file_format: mystnb
kernelspec: {{name: python3, display_name: Python}}
mystnb: {{execution_mode: force}}
---

```{{code-cell}} python
:tags: [remove-cell]
import shutil, warnings
from IPython.display import Image
shutil.copytree({data!r}, "data")
warnings.showwarning = lambda message, *_, **__: print("Warning:", message)
```

"""


def run_tutorial(app, page, source):
    """Its examples become cells, so that the site shows what they print and draw."""
    if page == "docs/tutorial":
        text = source[0].replace("```python", "```{code-cell} python")
        text = re.sub(r'^.*\.savefig\((".*")\)$', r"\g<0>\ndisplay(Image(\1))", text, flags=re.M)
        source[0] = RUN.format(data=str(Path(app.srcdir) / "data")) + text


def setup(app):
    app.connect("source-read", run_tutorial)
