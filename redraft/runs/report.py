"""Renders a run as one self-contained HTML page."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from redraft.imaging.encoding import encode_data_uri
from redraft.imaging.thumbnails import MAX_REPORT_IMAGE_SIDE, encode_thumbnail
from redraft.runs.rendering import render_template
from redraft.runs.result import Candidate, Result
from redraft.scene.checks import MIN_DISPLAY_SCORE

SLIDER_SCRIPT = (
    "const range = document.querySelector('input');"
    "range.oninput = () => range.parentNode.style.setProperty('--split', range.value + '%');"
)


def load_preview(run_directory: Path, candidate: Candidate) -> bytes:
    """Return a JPEG of `candidate` with its boxes, or without if the run stopped before those."""
    if candidate.overlay:
        return (run_directory / candidate.overlay).read_bytes()
    return encode_thumbnail(run_directory / candidate.image)


def render_report(result: Result, max_side: int | None = None) -> str:
    """Render the report. `max_side` reduces its images, including the previews with boxes."""

    def embed_preview(candidate: Candidate) -> str:
        if max_side is None:
            return encode_data_uri(load_preview(result.run_dir, candidate))
        path = result.run_dir / (candidate.overlay or candidate.image)
        return encode_data_uri(encode_thumbnail(path, max_side))

    return render_template(
        "report.html",
        result.run_dir,
        max_side or MAX_REPORT_IMAGE_SIDE,
        result=result,
        embed_preview=embed_preview,
        min_display_score=MIN_DISPLAY_SCORE,
        slider_script=SLIDER_SCRIPT,
        slider_hash=b64encode(sha256(SLIDER_SCRIPT.encode()).digest()).decode(),
    )
