"""The commands that operate on a single prompt."""

import json
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

import redraft
from redraft.errors import InputError
from redraft.files import expand_home
from redraft.interfaces.cli.options import Json, add_setting_options
from redraft.interfaces.console import print_progress, print_result_and_exit, print_spec


def _decode_image(path: Path) -> Path:
    """Decode `path` into the image cache during the slow import of the graph."""
    from redraft.imaging.io import load_image, validate_image_header

    validate_image_header(expand_home(path))
    with ThreadPoolExecutor(1) as pool:
        decoding = pool.submit(load_image, expand_home(path))
        import_module("redraft.interfaces.api")
        decoding.result()
    return path


Prompt = Annotated[str, typer.Argument(help="What the image should show.")]
OptionalPrompt = Annotated[
    str | None, typer.Argument(help="What the image should show. Default: the image's own prompt.")
]
ImagePath = Annotated[
    Path, typer.Argument(help="The input image. It is never overwritten.", callback=_decode_image)
]


@add_setting_options
def generate(prompt: Prompt, as_json: Json = False, **settings: Any) -> None:
    """Generate an image, verify it, and repair it."""
    print_result_and_exit(redraft.generate(prompt, progress=print_progress, **settings), as_json)


@add_setting_options
def fix(
    image: ImagePath, prompt: OptionalPrompt = None, as_json: Json = False, **settings: Any
) -> None:
    """Edit a copy of an image until it matches the prompt."""
    print_result_and_exit(redraft.fix(image, prompt, progress=print_progress, **settings), as_json)


@add_setting_options
def edit(
    image: ImagePath,
    instruction: Annotated[str, typer.Argument(help='Such as "remove the left apple".')] = "",
    target: Annotated[
        str | None, typer.Option(help="The object to edit: an id, X,Y, L,T,R,B or a mask file.")
    ] = None,
    layout: Annotated[
        Path | None, typer.Option(help="A JSON file with the target layout: a list of objects.")
    ] = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Apply an edit instruction to a copy of an image."""
    try:
        objects = json.loads(layout.read_bytes()) if layout else None
    except ValueError as error:
        raise InputError(f"{layout} is not JSON: {error}.") from None
    result = redraft.edit(
        image, instruction, target=target, layout=objects, progress=print_progress, **settings
    )
    print_result_and_exit(result, as_json)


@add_setting_options
def check(
    image: ImagePath, prompt: OptionalPrompt = None, as_json: Json = False, **settings: Any
) -> None:
    """Report which requirements of the prompt an image meets."""
    print_result_and_exit(
        redraft.check(image, prompt, progress=print_progress, **settings), as_json
    )


@add_setting_options
def parse(prompt: Prompt, as_json: Json = False, **settings: Any) -> None:
    """Print the requirements parsed from a prompt."""
    spec = redraft.parse(prompt, **settings)
    if as_json:
        print(spec.model_dump_json())
    else:
        print_spec(spec)


@add_setting_options
def resume(
    run: Annotated[Path, typer.Argument(help="The run directory.")],
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Resume an interrupted run with its stored settings."""
    print_result_and_exit(redraft.resume(run, print_progress, **settings), as_json)
