"""Every relative link in the README and the manual leads to a file and a heading."""

import re

import pytest

from tests.support.doc_examples import DOCS_DIRECTORY
from tests.support.paths import REPOSITORY_ROOT

PAGES = sorted([*REPOSITORY_ROOT.glob("*.md"), *DOCS_DIRECTORY.glob("*.md")])


def read_anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    broken_links = []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / name if name else page
        if not path.exists() or (anchor and anchor not in read_anchors(path)):
            broken_links.append(f"{name}#{anchor}")
    assert broken_links == []
