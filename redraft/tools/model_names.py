"""Resolves presets, hardware and hosted defaults to the names of the models that run."""

from typing import Any

from redraft.tools.hosted.endpoint import DEFAULT_MODELS
from redraft.tools.registry import BackendSet


def resolve_models(backends: BackendSet) -> dict[str, Any]:
    """Return each role's full name or backend object. No model is loaded."""
    return {role: _expand_default_model(role, backends.get_name(role)) for role in backends.chosen}


def _expand_default_model(role: str, model: Any) -> Any:
    default = DEFAULT_MODELS.get("chat" if role == "judge" else role)
    is_bare_name = isinstance(model, str) and model.removesuffix(":") == "openai"
    return f"openai:{default}" if is_bare_name and default else model
