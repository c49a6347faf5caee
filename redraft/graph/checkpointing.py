"""The SQLite checkpointer that lets a run resume after its process is killed."""

import sqlite3
from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

from redraft.files import create_file
from redraft.state import CHECKPOINT_CLASSES
from redraft.tools.response_cache import RECEIPT_FILES

CHECKPOINT_FILE = "checkpoints.sqlite"
# The module and class names in format-1 checkpoints. LangGraph returns the fields of an allowed
# class that it cannot import as a dict, which `validate_state` converts to the current class.
FORMAT_1_CLASSES = [
    (f"redraft.{module}", class_name)
    for module, class_names in {
        "graph.result": ["Candidate", "Halt", "Result", "Route"],
        "graph.state": ["Plan", "Redraw", "Request"],
        "scene.command": ["Command"],
        "scene.layout": ["Thing"],
        "tools.pointing": ["Target"],
    }.items()
    for class_name in class_names
]


def serializer(*classes: type) -> JsonPlusSerializer:
    """Create a checkpointer's `serde`, which loads only redraft's models and `classes`."""
    return JsonPlusSerializer(
        allowed_msgpack_modules=[*CHECKPOINT_CLASSES, *FORMAT_1_CLASSES, *classes]
    )


@contextmanager
def open_checkpointer(run_directory: Path) -> Generator[SqliteSaver]:
    path = run_directory / CHECKPOINT_FILE
    if not path.exists():  # Closing a descriptor of an open database would release its lock.
        create_file(path)
    with closing(sqlite3.connect(path, timeout=0.5, check_same_thread=False)) as connection:
        # One process owns a run. Without shared memory, the file also works on a network drive.
        connection.execute("PRAGMA locking_mode=EXCLUSIVE")
        checkpointer = SqliteSaver(connection, serde=serializer())
        checkpointer.setup()
        yield checkpointer


def delete_checkpoints(run_directory: Path) -> None:
    for path in [*run_directory.glob(f"{CHECKPOINT_FILE}*"), *run_directory.glob(RECEIPT_FILES)]:
        path.unlink(missing_ok=True)
