"""Reports what each role would download or call, and runs its smoke test.

The command line imports this module, so backends are imported only when a diagnostic runs.
"""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

from redraft.backend_table import ROLES
from redraft.errors import InputError, RedraftError
from redraft.schema import FrozenModel
from redraft.settings import Settings
from redraft.tools.hosted.endpoint import find_endpoint
from redraft.tools.hub_files import get_download_gigabytes, is_cached_locally
from redraft.tools.meter import UsageTracker, announce, track_usage

if TYPE_CHECKING:
    from redraft.tools.registry import BackendInfo, BackendSet


class DiagnosticResult(FrozenModel):
    role: str
    model: str
    source: str = ""  # What would be downloaded or called.
    status: Literal["ok", "failed", "skipped"] = "skipped"
    detail: str = ""
    seconds: float = 0.0


def run_diagnostics(
    settings: Settings,
    paid: bool,
    dry_run: bool = False,
    progress: Callable[[str], None] = lambda message: None,
) -> list[DiagnosticResult]:
    """Return one result per role. Test paid backends only if `paid`, and none in a `dry_run`."""
    from redraft.tools.registry import create_backends

    # The sample image is not the generator's, so a broken generator fails no other role.
    backends, results = create_backends(settings, is_user_image=True), []
    with track_usage(UsageTracker(settings.max_paid_calls, settings.deadline, progress)) as tracker:
        for role in ROLES:
            start_seconds = tracker.cost.seconds
            result = _diagnose_role(role, backends, paid, dry_run)
            elapsed_seconds = round(tracker.cost.seconds - start_seconds, 1)
            results.append(result.replace_fields(seconds=elapsed_seconds))
    return results


def describe_hardware(settings: Settings) -> str:
    """Return the device, the reason that a GPU is unused, and the preset that the memory allows."""
    from redraft.tools.devices import select_device
    from redraft.tools.hardware import describe_device, measure_memory
    from redraft.tools.presets import describe_local_preset_fit

    try:
        device = select_device(settings.device)
    except InputError:  # Each role that needs the device reports this error.
        device = select_device()
    return f"Device: {describe_device(device)}\n{describe_local_preset_fit(measure_memory(device))}"


def _diagnose_role(role: str, backends: BackendSet, paid: bool, dry_run: bool) -> DiagnosticResult:
    from redraft.interfaces.smoke_tests import SMOKE_TESTS
    from redraft.tools.registry import resolve_backend
    from redraft.tools.roles import get_capabilities

    name = backends.get_name(role)
    result = DiagnosticResult(
        role=role, model=name if isinstance(name, str) else type(name).__name__
    )
    try:
        source = _describe_source(resolve_backend(role, name), backends)
        result = result.replace_fields(source=source)
        backend = backends.get_editor(False) if role == "editor" else getattr(backends, role)
        if backend is None or dry_run:
            return result
        if get_capabilities(backend).paid and not paid:
            return result.replace_fields(detail="It may cost money. Add --paid to test it.")
        announce(f"Testing the {role}")
        return result.replace_fields(status="ok", detail=SMOKE_TESTS[role](backend))
    except RedraftError as error:
        return result.replace_fields(status="failed", detail=str(error))
    except Exception as error:  # Out of memory, for example. The other roles are still tested.
        return result.replace_fields(status="failed", detail=f"{type(error).__name__}: {error}")


def _describe_source(info: BackendInfo, backends: BackendSet) -> str:
    if info.self_contained_source:
        return info.self_contained_source
    if info.has_weights_name:
        return _describe_weights(info.role, info.name)
    if info.builtin and info.builtin.source_describer:
        return str(resolve_name(info.builtin.source_describer)(info.role, info.name))
    if info.builtin:
        return f"calls {find_endpoint(info.role, info.name)}"
    capabilities = backends.get_capabilities(info.role)
    origin = f"imports {info.import_path}" if info.import_path else "your own object"
    return origin + ", remote" * capabilities.remote + ", paid" * capabilities.paid


def _describe_weights(role: str, name: str) -> str:
    if is_cached_locally(name):
        return "on this machine"
    if Path(name).is_absolute() or name.startswith("."):
        raise InputError(f"There is no {name}. Set `{role}` to a model directory or a hub id.")
    gigabytes = get_download_gigabytes(name)
    return f"downloads about {gigabytes:.1f} GB" if gigabytes else "a download of unknown size"
