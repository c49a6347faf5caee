"""The names that the user docs promise."""

from importlib import import_module
from inspect import signature

import pytest
from typer.main import get_command

import redraft
from redraft.graph import graph
from redraft.interfaces.cli import app
from redraft.tools.meter import Cost
from redraft.tools.roles import Capabilities

MODULE_NAMES = {
    "redraft": "generate fix edit check parse resume open_run as_tool Box Proposal Result Spec "
    "RedraftError Decision Finding Settings rank_images",
    "redraft.errors": "ModelError AccessError StoppedError ContradictionError",
    "redraft.graph": "graph build serializer",
    "redraft.graph.served": "graph",
    "redraft.interfaces.batch.api": "run_batch dry_run",
    "redraft.tools.hosted.endpoint": "DEFAULT_MODELS",
    "redraft.tools.loading": "once",
    "redraft.tools.meter": "pay in_model check_limits announce",
    "redraft.tools.roles": "Capabilities Detection Drawing Patch Question",
}
FIELD_NAMES = {
    redraft.Result: "status image changed findings first rounds chosen stop_reason routes notes "
    "cost run_dir score source input_index",
    redraft.Finding: "requirement kind chance status evidence things",
    redraft.Spec: "objects relations open unread unchecked",
    redraft.Proposal: "kind summary preview",
    redraft.Box: "left top right bottom",
    redraft.Settings: "preset strategy rounds seed out size steps guidance negative_prompt "
    "generator editor detector segmenter judge chat loras trigger_words device caution approve "
    "deadline max_paid_calls timeout",
    Capabilities: "nouns photographic paints size token_limit paid",
    Cost: "seconds paid_calls detector_passes denoiser_passes",
}
PARAMETER_NAMES = {
    "redraft.generate": "prompt progress",
    "redraft.fix": "image prompt progress",
    "redraft.edit": "image instruction target layout progress",
    "redraft.check": "image prompt progress",
    "redraft.rank_images": "images prompt progress allow_folders",
    "redraft.parse": "prompt",
    "redraft.resume": "folder progress",
    "redraft.open_run": "folder",
    "redraft.as_tool": "allow_folders show_image",
    "redraft.interfaces.batch.api.run_batch": "source",
    "redraft.tools.roles.Detection": "noun box score",
    "redraft.tools.roles.Drawing": "prompt seed negative_prompt size steps guidance",
    "redraft.tools.roles.Patch": "image holes prompt seed negative_prompt strength keep_out",
    "redraft.tools.roles.Question": "claim box",
}


@pytest.mark.parametrize("module_name", MODULE_NAMES)
def test_module_has_promised_names(module_name):
    module = import_module(module_name)
    assert [name for name in MODULE_NAMES[module_name].split() if not hasattr(module, name)] == []


@pytest.mark.parametrize("model_class", FIELD_NAMES)
def test_model_has_promised_fields(model_class):
    assert set(FIELD_NAMES[model_class].split()) <= model_class.model_fields.keys()


@pytest.mark.parametrize("qualified_name", PARAMETER_NAMES)
def test_callable_has_promised_parameters(qualified_name):
    module_name, _, name = qualified_name.rpartition(".")
    parameters = signature(getattr(import_module(module_name), name)).parameters
    assert set(PARAMETER_NAMES[qualified_name].split()) <= parameters.keys()


def test_graph_has_promised_nodes():
    expected = "parse generate detect critique plan_boxes apply_latent_ops rewrite_prompt finish"
    assert set(expected.split()) <= graph.nodes.keys()


def test_command_line_has_promised_commands():
    commands = get_command(app).commands
    assert {
        "generate",
        "fix",
        "edit",
        "check",
        "parse",
        "resume",
        "mcp",
        "doctor",
        "batch",
        "rank",
    } <= commands.keys()
    expected = "loop builtin lmd geneval pairs verdicts repairs parse speed edits"
    assert set(expected.split()) <= commands["bench"].commands.keys()


def test_result_has_promised_properties(fake_settings):
    result = redraft.generate("three apples", **fake_settings)
    first_object = result.first.layout.likely[0]
    assert (first_object.noun, first_object.flawed, first_object.score) == ("apple", False, 0.98)
    assert first_object.box.x == redraft.Box.of(18, 48, 63, 93).x
    assert result.report.is_file() and result.routes[-1].next == "finish"
