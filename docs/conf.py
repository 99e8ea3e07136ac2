"""Sphinx's settings. The site is the repository's Markdown, as a git host shows it."""

import re
import shutil
from pathlib import Path

from sphinx.application import Sphinx

project = html_title = "xpboost"
copyright = "2027, the xpboost developers"
extensions = ["myst_parser"]
html_theme = "furo"
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md"]
exclude_patterns = [".*", "build"]  # saves walking through virtual environments
myst_heading_anchors = 6
smartquotes = False


def adapt_page(app: Sphinx, name: str, source: list[str]) -> None:
    """Unlink folders, which a site cannot show, and give the front page the menu."""
    here = Path(app.srcdir, name).parent
    source[0] = re.sub(
        r"\[([^]]*)\]\(([^)]+)\)",
        lambda link: link[1] if (here / link[2]).is_dir() else link[0],
        source[0],
    )
    if name == root_doc:
        # The menu follows the README's table of pages, and ends with any that the table lacks.
        listed = re.findall(r"^\| \[.*?\]\((docs/[\w-]+)\.md\)", source[0], re.M)
        rest = sorted(app.env.found_docs - {root_doc, *listed}, reverse=True)
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", *listed, *rest, "```"])


def copy_front_page(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", adapt_page)
    app.connect("build-finished", copy_front_page)
