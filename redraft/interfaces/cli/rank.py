"""The `rank` command."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import redraft
from redraft.errors import InputError
from redraft.files import expand_home
from redraft.interfaces.cli.options import Json, add_setting_options
from redraft.interfaces.console import EXIT_NOT_MET, print_message, print_progress, print_table

if TYPE_CHECKING:
    from redraft.interfaces.ranking import Ranking

DEFAULT_COPY_DIRECTORY = "top"


@add_setting_options
def rank(
    images: Annotated[list[Path], typer.Argument(help="Image files, or directories of them.")],
    prompt: Annotated[
        str | None, typer.Option(help="What the images should show. Default: each image's own.")
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="Copy this many of the best images, by their names.")
    ] = None,
    copy_to: Annotated[
        Path | None, typer.Option(help="The directory for --top. Default: top, by the gallery.")
    ] = None,
    allow_folder: Annotated[
        list[Path] | None,
        typer.Option(help="Another directory whose images may be uploaded. Repeatable."),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Images to check at once. Default: by the backends.")
    ] = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Check images, and list them by score, best first. Exits with 1 if a file is not ranked."""
    from redraft.runs.directories import create_directory

    last = images[-1]
    if prompt is None and len(images) > 1 and not (last.suffix[1:] or expand_home(last).exists()):
        raise InputError(f"There is no file {str(last)!r}. To give a prompt, use --prompt.")
    if copy_to and not top:
        raise InputError("--copy-to requires --top, the number of images to copy.")
    if copy_to:
        create_directory(expand_home(copy_to))  # Fails before the images are checked.
    ranking = redraft.rank_images(
        images,
        prompt,
        progress=print_progress,
        allow_folders=allow_folder or None,
        workers=workers,
        **settings,
    )
    copy_directory = copy_to or ranking.gallery.with_name(DEFAULT_COPY_DIRECTORY)
    copies = ranking.copy_top(top, copy_directory) if top else []
    if as_json:
        print(json.dumps(_summarize_ranking(ranking) | {"copies": copies}, default=str))
    else:
        _print_ranking(ranking)
        if copies:
            print_message(f"Copied the best {len(copies)} to {copy_directory}")
    raise typer.Exit(EXIT_NOT_MET if ranking.failures else 0)


def _summarize_ranking(ranking: Ranking) -> dict[str, object]:
    fields = ("source", "score", "status", "prompt", "faults", "run_dir", "report")
    return {
        "results": [{field: getattr(result, field) for field in fields} for result in ranking],
        "failures": [{"source": item.source, "error": item.error} for item in ranking.failures],
        "gallery": ranking.gallery,
    }


def _print_ranking(ranking: Ranking) -> None:
    rows: list[list[object]] = [
        [number, f"{result.score:.3f}", result.status, result.source, "; ".join(result.faults)]
        for number, result in enumerate(ranking, start=1)
    ]
    print_table(["Rank", "Score", "Status", "Image", "Not met"], rows)
    for failure in ranking.failures:
        print_message(f"Not ranked: {failure.source}. {failure.error}", "yellow")
    print_message(f"\nGallery: {ranking.gallery}")
