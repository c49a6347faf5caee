"""The benchmark commands."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from redraft.interfaces.cli.options import Json, add_setting_options
from redraft.interfaces.console import print_metrics, print_progress, print_tables

app = typer.Typer(help="Run the benchmarks.", no_args_is_help=True)

ClaimsDirectory = Annotated[
    Path, typer.Argument(help="A directory with claims.jsonl and its images.")
]
Every = Annotated[int, typer.Option(min=1, help="Use every Nth item, for a quick run.")]
Half = Annotated[
    Literal["all", "tune", "test"], typer.Option(help="The split: every second image is in tune.")
]


@app.command()
def parse(
    file: Annotated[Path, typer.Argument(help="A file of prompts, or the name lmd.")],
    half: Half = "all",
    slips: Annotated[bool, typer.Option(help="Add grammatical errors to each prompt.")] = False,
    as_json: Json = False,
) -> None:
    """Score the grammar on a set of prompts."""
    from redraft.bench.parse import bench_parse

    print_metrics(bench_parse(file, half, slips), as_json)


@app.command()
@add_setting_options
def verdicts(
    directory: ClaimsDirectory, half: Half = "all", as_json: Json = False, **settings: Any
) -> None:
    """Score `check` on true and false claims, against SLD's detection baseline."""
    from redraft.bench.verdicts import bench_verdicts

    print_metrics(bench_verdicts(directory, half, print_progress, **settings), as_json)


@app.command()
@add_setting_options
def lettering(
    directory: ClaimsDirectory, half: Half = "all", as_json: Json = False, **settings: Any
) -> None:
    """Score `check` on images with right and wrong written text."""
    from redraft.bench.lettering import bench_lettering

    print_metrics(bench_lettering(directory, half, print_progress, **settings), as_json)


@app.command()
@add_setting_options
def ratings(
    directory: Annotated[Path, typer.Argument(help="A directory with index.jsonl and its images.")],
    half: Half = "all",
    every: Every = 1,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Compare the status and the score of `check` with people's ratings, split by prompt."""
    from redraft.bench.ratings import bench_ratings

    print_metrics(bench_ratings(directory, half, every, print_progress, **settings), as_json)


@app.command()
@add_setting_options
def repairs(
    directory: ClaimsDirectory,
    half: Half = "all",
    every: Every = 1,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Run `fix` on true and false claims, and grade the results with DETR."""
    from redraft.bench.repairs import bench_repairs

    print_metrics(bench_repairs(directory, half, every, print_progress, **settings), as_json)


@app.command()
@add_setting_options
def removals(
    directory: Annotated[
        Path, typer.Argument(help="A directory with COCO's instances*.json and images/.")
    ],
    half: Half = "all",
    every: Every = 1,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Remove animals, vehicles and street objects by a point, and grade with COCO's outlines."""
    from redraft.bench.removals import bench_removals

    print_metrics(bench_removals(directory, half, every, print_progress, **settings), as_json)


@app.command()
@add_setting_options
def operations(
    directory: Annotated[
        Path,
        typer.Argument(help="A directory with images/, and COCO's instances*.json or sld_*.json."),
    ],
    half: Half = "all",
    every: Every = 1,
    reusable: Annotated[
        bool, typer.Option(help="Use only the COCO photos whose license allows any reuse.")
    ] = False,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Recolor, move, resize, swap and copy annotated objects, and write a contact sheet."""
    from redraft.bench.operations import bench_operations

    metrics = bench_operations(directory, half, every, reusable, print_progress, **settings)
    print_metrics(metrics, as_json)


@app.command()
@add_setting_options
def edits(as_json: Json = False, **settings: Any) -> None:
    """Apply every edit operation to sample images, and write a contact sheet."""
    from redraft.bench.edits import bench_edits

    print_metrics(bench_edits(print_progress, **settings), as_json)


@app.command()
@add_setting_options
def candidates(
    directory: Annotated[Path, typer.Argument(help="index.jsonl, and several images per prompt.")],
    every: Every = 1,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Replay recorded images as the generator, and compare the loop with best-of-N on sheets."""
    from redraft.bench.candidates import bench_candidates

    print_metrics(bench_candidates(directory, every, print_progress, **settings), as_json)


@app.command()
@add_setting_options
def replay(
    directory: Annotated[Path, typer.Argument(help="A directory with index.jsonl and its images.")],
    half: Half = "all",
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Paste back recorded outputs of instruction editors, and write a contact sheet."""
    from redraft.bench.replay import bench_replay

    print_metrics(bench_replay(directory, half, print_progress, **settings), as_json)


@app.command()
@add_setting_options
def builtin(
    prompts: Annotated[int, typer.Option(min=0, max=200, help="Runs of the whole loop.")] = 40,
    samples: Annotated[int, typer.Option(min=0, help="Single-object images per noun.")] = 20,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Run the loop on prompts in the builtin model's vocabulary, and write a contact sheet."""
    from redraft.bench.builtin import bench_builtin

    print_metrics(bench_builtin(prompts, samples, print_progress, **settings), as_json)


@app.command()
@add_setting_options
def loop(
    prompts: Annotated[int, typer.Option(min=2, help="Half of them are hard.")] = 300,
    compare: Annotated[str, typer.Option(help="The strategies.")] = "auto,resample,tir,sld",
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Compare the strategies on the builtin model, with a grader that the loop does not use."""
    from redraft.bench.loop import bench_loop

    strategies = compare.replace(",", " ").split()
    print_tables(bench_loop(prompts, strategies, print_progress, **settings), as_json)


@app.command()
@add_setting_options
def lmd(
    scorer: Annotated[
        Literal["lmd", "sld"], typer.Option(help="The detector and thresholds to score with.")
    ] = "lmd",
    every: Every = 1,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Run LMD's 400 prompts, and score the first and the final images."""
    from redraft.bench.published import bench_lmd

    print_metrics(bench_lmd(scorer, every, print_progress, **settings), as_json)


@app.command()
@add_setting_options
def geneval(
    samples: Annotated[int, typer.Option(min=1, help="Images per prompt.")] = 4,
    every: Every = 1,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Run GenEval's 553 prompts, in the directory layout that its official scorer reads."""
    from redraft.bench.published import bench_geneval

    print_metrics(bench_geneval(samples, every, print_progress, **settings), as_json)


@app.command()
@add_setting_options
def pairs(
    file: Annotated[Path, typer.Argument(help="A file of prompts, such as DrawBench's.")],
    every: Every = 1,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Write each prompt's first and final images side by side, for human rating."""
    from redraft.bench.published import bench_pairs

    print_metrics(bench_pairs(file, every, print_progress, **settings), as_json)


@app.command()
@add_setting_options
def speed(
    parts: Annotated[
        str,
        typer.Option(
            help="Also: rank, which needs --samples, and local-preset, which needs a GPU. "
            "full-size can take hours on a CPU, and 5 GB of disk."
        ),
    ] = "cold,nodes,operations,interfaces,full-size",
    plan: Annotated[str, typer.Option(help="The full-size repairs.")] = "delete,move,recolour",
    side: Annotated[
        int, typer.Option(min=64, max=1024, help="The full-size pipeline's resolution.")
    ] = 512,
    samples: Annotated[
        Path | None, typer.Option(help="A directory with index.jsonl and the images to rank.")
    ] = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Time a cold start, each node, operation and interface, and a repair against SLD's."""
    from redraft.bench.speed.parts import bench_speed

    part_names, plans = (names.replace(",", " ").split() for names in (parts, plan))
    print_tables(bench_speed(part_names, print_progress, plans, side, samples, **settings), as_json)
