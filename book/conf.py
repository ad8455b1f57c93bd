"""Sphinx settings. Build with `course book`, which gathers the lessons beside these pages."""

import inspect
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).with_name("_extensions")))

project = html_title = "From Tensors to Estimators"
author = "the course's authors"
copyright = "2027, under the MIT licence"

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "course_utils.cli.sphinx_extension",
    "cross_links",
    "figures",
    "passages",
]

nb_execution_mode = "off"
nb_merge_streams = True
myst_enable_extensions = ["dollarmath", "deflist"]
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
copybutton_exclude = ".linenos, .gp, .go"

html_theme = "sphinx_book_theme"
html_math_renderer = "mathml"
html_static_path = ["_static"]
html_css_files = ["course.css"]
html_js_files = ["drawers.js"]
html_favicon = "_static/icon.svg"
html_context = {"default_mode": "auto"}  # unset, the theme logs an error on each page
html_copy_source = html_use_index = html_domain_indices = False
html_theme_options = {
    "home_page_in_toc": True,
    "navbar_persistent": [],  # or the search field appears twice
    "use_download_button": False,
    "use_fullscreen_button": False,
}


def constructor_signature(app, what, name, documented, options, signature, returns):
    """Autodoc would show the estimators' `__new__`, which takes anything."""
    if what != "class" or not name.startswith("course_utils.estimators"):
        return None
    _, *parameters = inspect.signature(documented.__init__).parameters.values()
    untyped = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    return str(inspect.Signature(untyped)), None


def setup(app):
    app.connect("autodoc-process-signature", constructor_signature)
