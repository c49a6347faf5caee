"""Finds the paid and remote roles, and estimates a batch's images and paid calls."""

from dataclasses import dataclass, field

from redraft.backend_table import DISABLED, ROLES
from redraft.errors import CannotEditError, InputError
from redraft.imaging.io import load_image
from redraft.interfaces.batch.batch import Batch
from redraft.interfaces.batch.jobs import Job
from redraft.interfaces.batch.ledger import Ledger
from redraft.interfaces.batch.results import (
    JobResult,
    ResultRow,
    create_error_result,
    load_job_result,
)
from redraft.settings import Settings
from redraft.strategies import STRATEGIES
from redraft.tools import parsing
from redraft.tools.registry import BackendSet, create_backends
from redraft.tools.roles import Capabilities

PREVIEW_ROWS = 10
VERIFIER_ROLES = {"detector", "judge", "scorer", "ocr"}


@dataclass
class Estimate:
    """The integer fields are the keys of `redraft batch --dry-run --json`."""

    to_run: int = 0
    finished: int = 0
    least_pictures: int = 0  # Generated images, if every first image meets its prompt.
    most_pictures: int = 0
    least_paid_calls: int = 0
    most_paid_calls: int = 0
    first_rows: list[ResultRow] = field(default_factory=list)
    bad_rows: list[ResultRow] = field(default_factory=list)


def get_paid_roles(settings: Settings) -> set[str]:
    return set(create_backends(settings).list_paid_roles())


def get_remote_roles(settings: Settings) -> set[str]:
    """Return the roles that may send prompts or images to a server."""
    return set(create_backends(settings).list_remote_roles())


def estimate_batch(batch: Batch) -> Estimate:
    """Validate every row with the grammar alone. Load no weights, and write nothing."""
    estimate, paid_roles = Estimate(), get_paid_roles(batch.settings)
    generator_capabilities = create_backends(batch.settings).get_capabilities("generator")
    for job in batch.create_jobs():
        try:
            if batch.is_finished(load_job_result(batch.find_run_directory(job))):
                estimate.finished += 1
                continue
            settings = batch.settings.model_copy(update=job.setting_overrides)
            _add_job(estimate, job, settings, paid_roles, generator_capabilities)
            if len(estimate.first_rows) < PREVIEW_ROWS:
                estimate.first_rows.append(
                    ResultRow.from_result(job.row, JobResult(status="pending"))
                )
        except (InputError, CannotEditError) as error:
            estimate.bad_rows.append(ResultRow.from_result(job.row, create_error_result(error)))
    if (budget := batch.options.budget) is not None:
        remaining_calls = max(budget - Ledger(batch.settings.out).paid_call_count, 0)
        estimate.most_paid_calls = min(estimate.most_paid_calls, remaining_calls)
    return estimate


def _add_job(
    estimate: Estimate,
    job: Job,
    settings: Settings,
    paid_roles: set[str],
    generator_capabilities: Capabilities,
) -> None:
    for path in job.files:
        load_image(path)
    backends, strategy = create_backends(settings), STRATEGIES[settings.strategy]
    required_roles = _find_required_roles(job, backends)
    min_images = max_images = 0
    if job.row.task == "generate":
        backends.require_supported_size(generator_capabilities)
        uses_all_rounds = strategy.always_regenerates and not strategy.stops_when_met
        min_images = 1 + settings.rounds if uses_all_rounds else 1
        max_images = 1 if strategy.always_edits else 1 + settings.rounds
        max_images += settings.candidate_count - 1
    min_calls = min_images * ("generator" in paid_roles) + len(required_roles & paid_roles)
    optional_roles = VERIFIER_ROLES if job.row.task == "check" else set(ROLES)
    may_pay = min_calls or optional_roles & paid_roles
    estimate.to_run += 1
    estimate.least_pictures += min_images
    estimate.most_pictures += max_images
    estimate.least_paid_calls += min(min_calls, settings.max_paid_calls)
    estimate.most_paid_calls += settings.max_paid_calls if may_pay else 0


def _find_required_roles(job: Job, backends: BackendSet) -> set[str]:
    """Return the roles that the row's prompt is certain to call, apart from the generator."""
    grammar_only = BackendSet({"chat": DISABLED})
    if job.row.task != "edit":
        spec = parsing.build_spec(job.row.prompt, grammar_only)
        text_roles = {"chat"} if spec.unread else {"judge"} if spec.open else set()
        return text_roles | {"detector"} if spec.objects else text_roles
    try:
        parsing.build_commands(job.row.prompt, grammar_only)
    except CannotEditError:
        if backends.get_configured_name("chat") == DISABLED:
            raise
        return {"chat"}
    return {"detector"}
