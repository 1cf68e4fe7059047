"""Sphinx's settings. `make docs` builds the manual into build/docs."""

import sys
from pathlib import Path

import prismless

sys.path.insert(0, str(Path(__file__).parent))
import reference_pages

project = "prismless"
release = prismless.__version__
copyright = "the prismless contributors"

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
myst_heading_anchors = 3
myst_enable_extensions = ["dollarmath"]
default_role = "code"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
templates_path = ["templates"]
exclude_patterns = ["templates"]
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
    "abort_on_example_error": True,
    "capture_repr": (),
}

html_theme = "pydata_sphinx_theme"
html_title = "prismless"
html_show_sourcelink = False


def setup(app):
    reference_pages.write_all(Path(app.srcdir))
    app.connect("source-read", reference_pages.redirect_links)
