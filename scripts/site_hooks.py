"""MkDocs hooks that let one set of links work both in the repository and in the site.

The README becomes the home page, and the files outside docs/ that pages link to are copied in.
"""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    outside = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "LICENSE", *ROOT.glob("examples/*.py")]
    for path in outside:
        files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, **_):
    """The site has the root and docs/ in one folder, so links between the two lose their prefix."""
    return re.sub(r"\]\((?:docs|\.\.)/", "](", markdown)
