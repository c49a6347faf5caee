"""`bench replay`: the paste-back on recorded outputs of instruction editors."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from textwrap import shorten
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from redraft.bench.datasets.claims import Half, compute_rate
from redraft.bench.datasets.recorded_edits import RecordedEdit, read_recorded_edits
from redraft.errors import CannotEditError
from redraft.imaging.canvas import Canvas
from redraft.imaging.io import DecodedImage, load_image
from redraft.imaging.masks import compute_channel_max
from redraft.scene.box import Box
from redraft.scene.command_resolution import create_detection_spec, resolve_commands
from redraft.scene.commands import EditCommand
from redraft.scene.grammar import parse_instruction
from redraft.scene.layout import Layout
from redraft.scene.operations import Operation, diff_layouts
from redraft.scene.target import Target
from redraft.scene.target_selection import TargetSelector
from redraft.settings import load_settings
from redraft.tools.editing.instructed.isolation import EditIsolator, RejectedOutputError
from redraft.tools.editing.targets import find_targeted_objects
from redraft.tools.meter import UsageTracker, track_usage
from redraft.tools.planning import plan_verbatim_edit
from redraft.tools.registry import BackendSet, create_backends
from redraft.tools.roles import preload_backend
from redraft.tools.verification.object_detection import detect_layout

MAX_DRIFT_LEVEL = 8
TILE_SIDE = 256
CAPTION_HEIGHT = 16
SHEET_COLUMN_COUNT = 2


@dataclass(frozen=True)
class Replay:
    record: RecordedEdit
    source: Image.Image
    result: Image.Image  # Equal to `source` if the output was rejected.
    changed: Image.Image
    box: Box | None  # Where the edit was applied. None if the output was rejected.
    outcome: str
    has_target: bool  # False if the instruction was treated as unparsed.
    cpu_seconds: float
    megapixels: float


def bench_replay(
    directory: Path, half: Half, progress: Callable[[str], None], **settings: Any
) -> dict[str, float]:
    """Return the metrics, and write sheet.png in `out`.

    A removal that has `clean` continues from the pasted addition, so the pair is a round trip.
    """
    loaded_settings = load_settings(**settings)
    backends = create_backends(loaded_settings, is_user_image=True)
    preload_backend(backends.segmenter)  # Its loading time is not part of the paste-back.
    replays: dict[Path, Replay] = {}
    round_trips = []
    for record in read_recorded_edits(directory, half):
        addition = replays.get(record.before) if record.clean else None
        if addition and addition.box:
            replay = replay_edit(record, addition.result, backends, addition.box)
            round_trips += [(addition.source, replay)] if replay.box else []
        else:
            replay = replay_edit(record, load_image(record.before).opaque_rgb, backends)
        replays[record.after] = replay
        progress(f"{record.after.name}: {replay.outcome}")
    all_replays = list(replays.values())
    loaded_settings.out.mkdir(parents=True, exist_ok=True)
    draw_sheet(all_replays).save(loaded_settings.out / "sheet.png")
    metrics = {
        "outputs": len(all_replays),
        "with a detected target": sum(replay.has_target for replay in all_replays),
        "kept": compute_rate(replay.box is not None for replay in all_replays),
        "CPU seconds per megapixel": sum(replay.cpu_seconds for replay in all_replays)
        / sum(replay.megapixels for replay in all_replays),
        "round trips": len(round_trips),
    }
    if round_trips:
        editor_drift = fmean(
            measure_drift(clean, load_image(replay.record.after).opaque_rgb)
            for clean, replay in round_trips
        )
        drift = fmean(measure_drift(clean, replay.result) for clean, replay in round_trips)
        metrics |= {"drifted pixels, editor": editor_drift, "drifted pixels, paste-back": drift}
    return metrics


def measure_drift(clean: Image.Image, image: Image.Image) -> float:
    """Return the fraction of the pixels of `clean` from which `image` differs by over 8 levels."""
    pixels = np.asarray(image.resize(clean.size, Image.Resampling.LANCZOS), np.int16)
    return float((compute_channel_max(pixels - np.asarray(clean)) > MAX_DRIFT_LEVEL).mean())


def replay_edit(
    record: RecordedEdit, source: Image.Image, backends: BackendSet, target_box: Box | None = None
) -> Replay:
    """Paste the recorded output into `source`. `target_box` selects the instruction's object."""
    layout, operations = _plan_operations(record.instruction, source, backends, target_box)
    has_target = bool(operations)
    operations = operations or plan_verbatim_edit(record.instruction, layout, target_box)
    output = load_image(record.after).opaque_rgb
    with track_usage(UsageTracker()) as tracker:
        start_seconds, start_cpu_seconds = time.monotonic(), time.process_time()
        canvas = Canvas(DecodedImage(source), layout.image_bounds)
        try:
            applied = EditIsolator(canvas, operations, layout, backends).paste_output(output)
            box, outcome = Box.from_union(each.scene_object.box for each in applied), "kept"
        except RejectedOutputError as error:
            box, outcome = None, f"rejected: {error}"
        cpu_seconds = time.process_time() - start_cpu_seconds
        own_fraction = 1 - tracker.model_seconds / (time.monotonic() - start_seconds)
    megapixels = canvas.size[0] * canvas.size[1] / 1e6
    return Replay(
        *(record, source, canvas.image, canvas.changed, box, outcome, has_target),
        *(cpu_seconds * own_fraction, megapixels),
    )


def _plan_operations(
    instruction: str, image: Image.Image, backends: BackendSet, target_box: Box | None
) -> tuple[Layout, list[Operation]]:
    """Return no operations unless `instruction` is one step whose target is detected."""
    try:
        commands: list[EditCommand] = parse_instruction(instruction)
    except CannotEditError:
        commands = []
    spec = create_detection_spec(instruction, commands)
    layout = detect_layout(backends.detector, image, spec, None, include_all_nouns=not commands)
    if len(commands) != 1:
        return layout, []
    selected = []
    if target_box and (selector := commands[0].target):
        selected = find_targeted_objects(Target(box=target_box), layout, [selector.noun])
        for scene_object in selected:
            layout = layout.upsert_object(scene_object)
    try:
        goal = resolve_commands(TargetSelector(commands, selected, 0), layout)
    except CannotEditError:
        return layout, []
    return layout, diff_layouts(layout, goal)


def draw_sheet(replays: list[Replay]) -> Image.Image:
    """Draw each replay's input, the editor's output, the result, and the pixels that it took."""
    width, height = 4 * TILE_SIDE + 8, TILE_SIDE + CAPTION_HEIGHT
    row_count = -(-len(replays) // SHEET_COLUMN_COUNT)
    sheet = Image.new("RGB", (SHEET_COLUMN_COUNT * width, row_count * height), "white")
    for index, replay in enumerate(replays):
        row, column = divmod(index, SHEET_COLUMN_COUNT)
        caption = f"{shorten(replay.record.instruction, 60)}: {replay.outcome}"
        ImageDraw.Draw(sheet).text((column * width, row * height), caption, "black", font_size=12)
        dimmed = replay.result.point(lambda level: level // 4)
        tiles = [
            *(replay.source, load_image(replay.record.after).opaque_rgb, replay.result),
            Image.composite(replay.result, dimmed, replay.changed),
        ]
        for offset, tile in enumerate(tiles):
            top_left = column * width + offset * TILE_SIDE, row * height + CAPTION_HEIGHT
            sheet.paste(ImageOps.contain(tile, (TILE_SIDE, TILE_SIDE)), top_left)
    return sheet
