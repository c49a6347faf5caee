"""One unvalidated row of a batch source."""

from typing import NamedTuple


class InputRow(NamedTuple):
    line: int  # 1-based. For a directory, the image's index in name order.
    cells: dict[str, str]  # By header.
    error_message: str | None = None  # Set if the row could not be parsed.
    format_1_caption: str | None = None  # An image's whole caption file, on one line.


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates (a truncated emoji, a non-UTF-8 file name), which UTF-8 rejects."""
    return text.encode(errors="replace").decode()
