"""The Jinja environment of the HTML report and the notebook view."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from redraft.imaging.encoding import encode_data_uri
from redraft.imaging.thumbnails import encode_thumbnail
from redraft.tools.meter import Cost

COST_UNITS = {
    "denoiser_passes": "denoiser pass",
    "detector_passes": "detector pass",
    "segmenter_passes": "segmenter pass",
    "scorer_passes": "scorer pass",
    "ocr_passes": "OCR pass",
    "judge_passes": "judge pass",
    "llm_calls": "chat call",
    "image_calls": "image call",
    "paid_calls": "paid call",
}


def render_template(name: str, run_directory: Path, max_side: int, **variables: object) -> str:
    """Render template `name`, in which `embed_image(file_name)` gives a thumbnail's data URI."""

    def embed_image(file_name: str) -> str:
        return encode_data_uri(encode_thumbnail(run_directory / file_name, max_side))

    return _get_environment().get_template(name).render(embed_image=embed_image, **variables)


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("redraft.runs"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["format_cost"] = _format_cost
    return environment


def _format_cost(cost: Cost) -> str:
    counts = [
        f"{count} {unit}" + ("" if count == 1 else "es" if unit.endswith("s") else "s")
        for field, unit in COST_UNITS.items()
        if (count := getattr(cost, field))
    ]
    return ", ".join([f"{cost.seconds:.1f} s", *counts])
