"""Renders the gallery of a batch or a ranking: pages of thumbnails, highest score first."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import NamedTuple

from jinja2 import ChoiceLoader, Environment, PackageLoader

from redraft.files import write_atomically
from redraft.imaging.encoding import encode_jpeg
from redraft.imaging.io import downscale_image, load_image
from redraft.runs.result import Result

GALLERY_FILE = "gallery.html"
PREVIEW_FILE = "preview.jpg"
PREVIEW_SIDE = 320
ITEMS_PER_PAGE = 500


class GalleryItem(NamedTuple):
    """Paths are relative to the gallery's directory."""

    status: str
    label: str
    prompt: str = ""
    score: float | None = None
    run_directory: str | None = None  # It holds PREVIEW_FILE.
    link_target: str | None = None  # None if there is no image.
    faults: Sequence[str] = ()
    edits: Sequence[str] = ()
    error: str | None = None


def write_preview(result: Result) -> None:
    """Write a small JPEG for the gallery, since browsers do not display every input format."""
    preview = downscale_image(load_image(result.image).opaque_rgb, PREVIEW_SIDE)
    write_atomically(result.run_dir / PREVIEW_FILE, encode_jpeg(preview, quality=85))


def get_gallery_names(item_count: int) -> list[str]:
    page_count = -(-item_count // ITEMS_PER_PAGE)
    return [GALLERY_FILE, *(f"gallery-{number}.html" for number in range(2, page_count + 1))]


def render_gallery(title: str, items: Iterable[GalleryItem]) -> Iterator[tuple[str, bytes]]:
    """Yield each page's file name and content. Items without a score come last."""
    loader = ChoiceLoader([PackageLoader("redraft.interfaces", "."), PackageLoader("redraft.runs")])
    environment = Environment(loader=loader, autoescape=True)
    template = environment.get_template(GALLERY_FILE)
    sorted_items = sorted(items, key=lambda item: (item.score is None, -(item.score or 0)))
    status_counts = Counter(item.status for item in sorted_items)
    names = get_gallery_names(len(sorted_items))
    pages = batched(sorted_items, ITEMS_PER_PAGE, strict=False)
    for name, page_items in zip(names, pages, strict=True):
        page = template.render(
            title=title,
            statuses=status_counts,
            pages=names,
            current_page=name,
            items=page_items,
            preview=PREVIEW_FILE,
        )
        yield name, page.encode(errors="replace")  # A file name may have lone surrogates.
