"""Make text-to-image models deliver what was asked."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from redraft.errors import RedraftError

if TYPE_CHECKING:
    from redraft.interfaces.agents.langchain_tool import as_tool
    from redraft.interfaces.api import check, edit, fix, generate, parse
    from redraft.interfaces.ranking import rank_images
    from redraft.interfaces.runner import resume
    from redraft.nodes.proposal import Decision, Proposal
    from redraft.runs.result import Result
    from redraft.runs.storage import open_run
    from redraft.scene.box import Box
    from redraft.scene.findings import Finding
    from redraft.scene.spec import Spec
    from redraft.settings import Settings

__all__ = [
    "Box",
    "Decision",
    "Finding",
    "Proposal",
    "RedraftError",
    "Result",
    "Settings",
    "Spec",
    "as_tool",
    "check",
    "edit",
    "fix",
    "generate",
    "open_run",
    "parse",
    "rank_images",
    "resume",
]

# Imported on first access, so that `import redraft` and `redraft --help` are fast.
_DEFINING_MODULES = {
    "Box": "scene.box",
    "Decision": "nodes.proposal",
    "Finding": "scene.findings",
    "Proposal": "nodes.proposal",
    "Result": "runs.result",
    "Settings": "settings",
    "Spec": "scene.spec",
    "as_tool": "interfaces.agents.langchain_tool",
    "open_run": "runs.storage",
    "rank_images": "interfaces.ranking",
    "resume": "interfaces.runner",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"redraft.{_DEFINING_MODULES.get(name, 'interfaces.api')}"), name)
