"""`make docs`: Sphinx builds the manual from the root of the repository, so its links work there and in the site."""

import ast
import inspect
import pkgutil
import re
import textwrap
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.ext.napoleon import Config, GoogleDocstring
from sphinx.util import logging

import visgym_jax

RECORD = (Path(__file__).parents[1] / "tests/public_api.txt").read_text()
PUBLIC, CALLABLE = (set(re.findall(pattern, RECORD, re.MULTILINE)) for pattern in (r"^\w+\.\w+", r"^(\w+)\("))

project, release = "visgym-jax", visgym_jax.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**.md"]
exclude_patterns = [".*", "out", "tests"]
myst_heading_anchors = 3
smartquotes = False  # They would turn the two dashes of a flag into one.

default_role = "code"
add_module_names = False
autodoc_default_options = {"members": True, "undoc-members": True, "no-value": True}
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # They are taken from the source. Once evaluated, `Float[ArrayLike, "n"]` fills a screen.
maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"

html_theme, html_title = "furo", project
html_copy_source = html_show_copyright = False


def add_contents(app: Sphinx, page: str, source: list[str]) -> None:
    """The README's tables of pages are also the site's menu."""
    for section in ("Docs", "Tasks") if page == root_doc else ():
        table = source[0].partition(f"\n## {section}\n")[2].partition("\n## ")[0]
        pages = (f"{title} <{path}>" for title, path in re.findall(r"^\| \[`?(.*?)`?\]\((.*?)\)", table, re.MULTILINE))
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {section}", "", *pages, "```\n"])


def is_private(app: Sphinx, kind: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    """A class shows the members that keep working from release to release. One that has no such list shows fields."""
    owner = app.env.current_document.autodoc_class
    if any(entry.startswith(f"{owner}.") for entry in PUBLIC):
        return f"{owner}.{name}" not in PUBLIC
    return skip or inspect.isfunction(member) or isinstance(member, property)


def source_of(member: Any) -> Any:
    member = getattr(member, "fget", None) or getattr(member, "func", member)  # Of a property, or a cached one.
    return ast.parse(textwrap.dedent(inspect.getsource(member))).body[0]


def fields_of(owner: type) -> dict[str, str]:
    """Each field as it is declared: `int = 20`."""
    nodes = (node for node in source_of(owner).body if isinstance(node, ast.AnnAssign))
    return {node.target.id: re.sub(r"^\w+: | = dataclasses\.field.*", "", ast.unparse(node)) for node in nodes}


def describe(app: Sphinx, kind: str, name: str, member: Any, options: Any, lines: list[str]) -> None:
    if kind != "attribute" and not any(lines):
        logging.getLogger(__name__).warning(f"{name} is public, and has no docstring.")
    if kind == "attribute":
        owner, _, field = name.rpartition(".")
        declared = fields_of(pkgutil.resolve_name(owner)).get(field)
        own = [line for line in lines if not line.startswith("Alias for field number")]  # A named tuple's default.
        lines[:] = [f"``{declared}``", "", *own] if declared else own
    elif kind == "property":
        lines[:0] = ["``{}``".format(ast.unparse(source_of(member).returns).strip("'")), ""]
    else:
        lines[:] = GoogleDocstring(lines, Config(napoleon_use_ivar=True)).lines()


def signature(app: Sphinx, kind: str, name: str, member: Any, *_: Any) -> tuple[str, str] | None:
    if kind not in ("class", "function", "method"):
        return None
    if kind == "class":
        if member.__name__ not in CALLABLE:
            return "", ""  # Users get these from the package, and do not make them.
        if hasattr(member, "__match_args__"):
            return f"({', '.join(f'{field}: {declared}' for field, declared in fields_of(member).items())})", ""
    node = source_of(member.__init__ if kind == "class" else member)
    arguments = re.sub(r"^self(, /)?(, |$)", "", ast.unparse(node.args))
    return f"({arguments})", "" if kind == "class" else ast.unparse(node.returns).strip("'")


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
    app.connect("autodoc-skip-member", is_private)
    app.connect("autodoc-process-docstring", describe)
    app.connect("autodoc-process-signature", signature)
