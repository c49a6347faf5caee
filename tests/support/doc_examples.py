"""Extracts the code blocks of the manual."""

import re

from tests.support.paths import REPOSITORY_ROOT

DOCS_DIRECTORY = REPOSITORY_ROOT / "docs"


def read_code_blocks(page, language):
    text = (DOCS_DIRECTORY / f"{page}.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
