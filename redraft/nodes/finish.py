"""The `finish` node: selects the final candidate, and writes the result and the report."""

from pathlib import Path

from redraft.files import restrict_permissions, write_atomically
from redraft.nodes.context import NodeContext, StateUpdate, node
from redraft.nodes.routing import select_candidate
from redraft.runs.directories import create_run_directory
from redraft.runs.report import render_report
from redraft.runs.result import Result
from redraft.runs.storage import RUN_FILE, save_result
from redraft.tools.model_names import resolve_models


@node
def finish(context: NodeContext) -> StateUpdate:
    state, run_directory = context.state, context.run_directory
    if (run_directory / RUN_FILE).exists():
        run_directory = _fork_run_directory(context)
    best_index = select_candidate(state["candidates"], context.strategy)
    best = state["candidates"][best_index]
    resolved_settings = context.settings.model_copy(update=resolve_models(context.backends))
    result = Result(
        status=best.status,
        image=_copy_file(run_directory / best.image, "final"),
        changed=_copy_file(run_directory / best.changed, "changed") if best.changed else None,
        findings=best.findings,
        score=best.score,
        stop_reason=state["routes"][-1].stop_reason or "stopped",
        run_dir=run_directory,
        cost=state["cost"],
        task=state["request"].task or "generate",
        prompt=state["request"].prompt,
        spec=state["spec"],
        first=state["candidates"][0],
        rounds=state["candidates"][1:],
        chosen=best_index,
        routes=state["routes"],
        notes=state["notes"],
        halt=state["halt"],
        settings=resolved_settings.dump_settings(),
        config_file=state.get("config_file"),
        hosted_roles=context.backends.list_remote_roles(),
    )
    write_atomically(result.report, render_report(result))
    save_result(result)  # Last, because it marks the run as finished.
    return {"status": result.status, "best_image": str(result.image), "result": result}


def _copy_file(source: Path, stem: str) -> Path:
    return write_atomically(source.with_stem(stem), source.read_bytes())


def _fork_run_directory(context: NodeContext) -> Path:
    """Copy the candidates' files to a new directory, so that a fork leaves the original intact."""
    source = context.run_directory
    destination = create_run_directory(source.parent, context.state["request"].prompt)
    restrict_permissions(destination, source)
    for candidate in context.state["candidates"]:
        for name in filter(None, [candidate.image, candidate.overlay, candidate.changed]):
            write_atomically(destination / name, (source / name).read_bytes())
    return destination
