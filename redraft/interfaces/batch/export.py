"""Exports the images of `met` rows in Hugging Face's ImageFolder format."""

import json
from pathlib import Path

from redraft.imaging.io import encode_decoded_image, load_image
from redraft.interfaces.batch.owned_files import OwnedFiles
from redraft.interfaces.batch.results import ResultRow, read_results

DATASET_DIRECTORY = "dataset"
DATASET_SPLIT = f"{DATASET_DIRECTORY}/train"
METADATA_FILE = "metadata.jsonl"


def export_dataset(owned_files: OwnedFiles) -> None:
    """Write the dataset. An exported image that the user has edited is left unchanged."""
    output_directory = owned_files.output_directory
    directory = output_directory / DATASET_SPLIT
    directory.mkdir(parents=True, exist_ok=True)
    stale_images = set(directory.glob("*.png"))
    with owned_files.replace_file(directory / METADATA_FILE, "w", encoding="utf-8") as metadata:
        for result_row in read_results(output_directory):
            if result_row.status == "met" and result_row.image:
                path = directory / f"{Path(result_row.image).parent.name}.png"
                if owned_files.is_writable(path):
                    image_path = output_directory / result_row.image
                    with owned_files.replace_file(path, source=image_path) as file:
                        file.write(_encode_png(result_row, image_path))
                record = _create_metadata_record(result_row, path.name)
                print(json.dumps(record, ensure_ascii=False), file=metadata)
                stale_images.discard(path)
    for path in stale_images:
        owned_files.delete_file(path)


def _encode_png(result_row: ResultRow, image_path: Path) -> bytes:
    """Return PNG bytes. An unedited input is converted, and transposed to match its boxes."""
    if result_row.task == "generate" or result_row.edits:
        return image_path.read_bytes()
    return encode_decoded_image(load_image(image_path))


def _create_metadata_record(result_row: ResultRow, file_name: str) -> dict[str, object]:
    """Return a record with one type per field: the loader infers types from the first records."""
    boxes = [detection.box for detection in result_row.objects]
    return {
        "file_name": file_name,
        "text": "" if result_row.task == "edit" else result_row.prompt,
        "instruction": result_row.prompt if result_row.task == "edit" else "",
        "objects": {
            "bbox": [[left, top, right - left, bottom - top] for left, top, right, bottom in boxes],
            "categories": [detection.noun for detection in result_row.objects],
        },
        "edits": "; ".join(result_row.edits),
        "id": result_row.id or "",
        "seed": result_row.seed,
    }
