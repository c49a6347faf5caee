"""Converts input rows to jobs, each keyed by everything that determines its result."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from redraft.errors import InputError
from redraft.interfaces.batch.columns import ROW_SETTINGS, map_columns
from redraft.interfaces.batch.digests import hash_values
from redraft.interfaces.batch.input_row import InputRow
from redraft.interfaces.batch.options import BatchOptions
from redraft.interfaces.batch.results import RowRequest
from redraft.runs.request import Request, validate_prompt
from redraft.runs.result import Task
from redraft.scene.grammar.flags import extract_flag_settings
from redraft.settings import ROLES, SEED_MODULUS, Settings, override_settings
from redraft.tools.editing.target_parsing import is_mask_path

RESULT_INDEPENDENT_SETTINGS = {"out", "timeout"}
LIMIT_SETTINGS = ("deadline", "max_paid_calls", "device")
# The key contains the resolved model ids instead of the settings that select them.
UNKEYED_SETTINGS = {*LIMIT_SETTINGS, *ROLES, "preset", "loras"}
ROLES_AFTER_FORMAT_1 = ("scorer", "ocr")  # No format-1 key contains them.
NULL_VALUES = {"", "na", "n/a", "nan", "null", "none"}  # From R, pandas and databases.


@dataclass(frozen=True)
class Job:
    """One sample of one row."""

    row: RowRequest
    error_message: str | None = None  # Set if the job cannot run.
    row_fraction: float = 1.0  # 1 / the number of samples of its row.
    key: str = ""  # A digest of everything that determines its result, except its files.
    stem: str = ""  # Its run directory's name, without the digest of its files' content.
    format_1_stems: tuple[str, ...] = ()
    model_ids: dict[str, str] | None = None
    image: Path | None = None
    target: Path | str | None = None
    setting_overrides: dict[str, Any] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        return [file for file in (self.image, self.target) if isinstance(file, Path)]


@dataclass
class JobFactory:
    base_directory: Path  # For the relative paths in rows.
    options: BatchOptions
    settings: Settings
    model_ids: dict[str, str]
    format_1_limits: list[dict[str, Any]]
    stored_stems: Container[str]  # Of the existing run directories.

    def create_jobs(self, input_rows: list[InputRow]) -> Iterator[Job]:
        """Yield the jobs of `input_rows`, validating lazily so that a long file starts at once."""
        repeat_counts: Counter[str] = Counter()
        format_1_repeat_counts: Counter[str] = Counter()
        for input_row in input_rows:
            headers_by_column = map_columns(tuple(input_row.cells))
            cells = {
                column: input_row.cells[header] for column, header in headers_by_column.items()
            }
            cells = format_1_cells = {column: text for column, text in cells.items() if text}
            if "image" not in cells:
                cells = extract_flag_settings(cells.get("prompt", "")) | cells
            elif input_row.format_1_caption:
                format_1_cells = {"image": cells["image"], "prompt": input_row.format_1_caption}
            jobs = list(self._create_row_jobs(input_row, cells, repeat_counts))
            # Format 1 read neither flags nor parameters in captions. A row that it stored keeps
            # that reading, so that it is not paid for again.
            if self.format_1_limits and format_1_cells != cells:
                old_jobs = list(
                    self._create_row_jobs(input_row, format_1_cells, format_1_repeat_counts)
                )
                if any(
                    stem in self.stored_stems for job in old_jobs for stem in job.format_1_stems
                ):
                    jobs = old_jobs
            yield from jobs

    def _create_row_jobs(
        self, input_row: InputRow, cells: dict[str, str], repeat_counts: Counter[str]
    ) -> Iterator[Job]:
        used_headers = map_columns(tuple(input_row.cells)).values()
        prompt = cells.get("instruction") or cells.get("prompt") or self.options.prompt or ""
        row = RowRequest(
            line=input_row.line,
            id=cells.get("id"),
            prompt=_normalize_prompt(prompt),
            source=cells.get("image"),
            extra={
                header: text
                for header, text in input_row.cells.items()
                if header and text and header not in used_headers
            },
        )
        try:
            if input_row.error_message:
                raise InputError(input_row.error_message)
            yield from self._create_sample_jobs(row, cells, repeat_counts)
        except InputError as error:
            yield Job(row, error_message=str(error))

    def _create_sample_jobs(
        self, row: RowRequest, cells: dict[str, str], repeat_counts: Counter[str]
    ) -> Iterator[Job]:
        image = self._resolve_path(row.source) if row.source else None
        task = Request(prompt=row.prompt, image=image, task=self._select_task(cells)).task
        validate_prompt(row.prompt)
        setting_names = [
            name for name in ROW_SETTINGS if cells.get(name, "").lower() not in NULL_VALUES
        ]
        overrides = {name: _normalize_setting(name, cells[name]) for name in setting_names}
        settings = override_settings(self.settings, overrides)
        setting_overrides = {name: getattr(settings, name) for name in overrides}
        target_text = cells.get("target", "").strip("[]()")
        target: Path | str | None = target_text or None
        if target_text and is_mask_path(target_text):
            target = self._resolve_path(target_text)

        # Defaults are excluded, so that adding a setting does not change the keys of stored rows.
        dumped_settings = settings.model_dump(
            mode="json", exclude=RESULT_INDEPENDENT_SETTINGS, exclude_defaults=True
        )
        parameters = {
            name: dumped_settings[name] for name in dumped_settings.keys() - UNKEYED_SETTINGS
        }
        inline_target = None if isinstance(target, Path) else target
        input_digest = hash_values(task, row.prompt, inline_target, parameters, self.model_ids)
        path_digest = hash_values(row.source, target_text)[:12]
        repeat_index = repeat_counts[input_digest + path_digest]
        repeat_counts[input_digest + path_digest] += 1
        format_1_digests = [
            hash_values(task, row.prompt, row.source, target_text, variant)
            for variant in self._get_format_1_settings(dumped_settings)
        ]
        first_seed = settings.seed
        if "seed" not in overrides:
            # Independent of the line number, so that rows may be reordered.
            first_seed = int(hash_values(row.prompt, settings.seed, repeat_index)[:7], 16)
        slug = "-".join(re.findall("[a-z0-9]+", row.prompt.lower())[:4])[:32] or "row"
        sample_count = 1 if task == "check" else self.options.samples
        for sample_index in range(sample_count):
            seed = (first_seed + sample_index) % SEED_MODULUS
            key = f"{slug}-{hash_values(input_digest, repeat_index, seed)}"
            yield Job(
                row.replace_fields(task=task, sample=sample_index, seed=seed),
                row_fraction=1 / sample_count,
                key=key,
                stem=f"{key}-{path_digest}" if image or isinstance(target, Path) else key,
                format_1_stems=tuple(
                    f"{slug}-{hash_values(digest, repeat_index, seed)}"
                    for digest in format_1_digests
                ),
                model_ids=self.model_ids,
                image=image,
                target=target,
                setting_overrides=setting_overrides | {"seed": seed},
            )

    def _get_format_1_settings(self, dumped_settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Yield `dumped_settings`, then a copy with each entry of `format_1_limits` applied."""
        dumped_settings = {
            name: value
            for name, value in dumped_settings.items()
            if name not in ROLES_AFTER_FORMAT_1
        }
        yield dumped_settings
        other_settings = {
            name: value for name, value in dumped_settings.items() if name not in LIMIT_SETTINGS
        }
        defaults = Settings.model_fields
        for limits in self.format_1_limits:
            yield other_settings | {
                name: value for name, value in limits.items() if value != defaults[name].default
            }

    def _select_task(self, cells: dict[str, str]) -> Any:
        default_task = "edit" if "instruction" in cells else self.options.task
        task = cells.get("task", "").lower() or default_task
        if task not in (None, *get_args(Task)):
            raise InputError(f"Unknown task {task!r}. Use one of: {', '.join(get_args(Task))}.")
        return task

    def _resolve_path(self, name: str) -> Path:
        if re.match(r"\w+://", name):
            raise InputError(f"{name} is a URL. Download the image, and give its path.")
        if "\0" in name:
            raise InputError(f"The path {name!r} contains a null character.")
        name = name.replace("\\", "/")  # Windows separators.
        return Path(name).expanduser() if name.startswith("~/") else self.base_directory / name


def _normalize_prompt(prompt: str) -> str:
    """Apply NFC and replace no-break spaces, so that identical-looking prompts have one key."""
    return unicodedata.normalize("NFC", re.sub("[\u00a0\u202f]", " ", prompt))


def _normalize_setting(setting: str, text: str) -> str:
    match setting:
        case "guidance":
            return text.replace(",", ".")
        case "strategy":
            return text.lower()
        case "size":
            return re.sub(r"^\[(\d+), (\d+)\]$", r"\1x\2", text)
        case "seed" if re.fullmatch(r"\d{1,3}\.\d{3}", text):
            raise InputError(f"The seed {text} is ambiguous. Write it with digits only.")
    return text
