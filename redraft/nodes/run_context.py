"""The dependencies of a run that are not part of its checkpointed state."""

from dataclasses import dataclass
from pathlib import Path

from redraft.imaging.embedded_prompts import PathResolver
from redraft.settings import Settings
from redraft.tools.meter import ProgressCallback, UsageTracker
from redraft.tools.response_cache import ResponseCache


@dataclass(frozen=True)
class RunContext:
    settings: Settings
    run_directory: Path | None = None  # None until `parse` has created it.
    # A callback, because streaming would move each node to a thread that Ctrl-C cannot interrupt.
    on_progress: ProgressCallback | None = None
    response_cache: ResponseCache | None = None
    # Returns the path at which to read an input file, or raises InputError to deny access.
    resolve_path: PathResolver = Path
    is_caller: bool = False  # Whether a client of the server started the run.
    server_url: str | None = None  # The base of the image links in chat replies.

    def create_usage_tracker(self, paid_calls: int = 0, seconds: float = 0) -> UsageTracker:
        """Create the tracker for a step, given the `paid_calls` and `seconds` used before it."""
        return UsageTracker(
            paid_calls_left=self.settings.max_paid_calls - paid_calls,
            seconds_left=self.settings.deadline and self.settings.deadline - seconds,
            announce=self.on_progress or UsageTracker.announce,
        )
