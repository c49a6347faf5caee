"""The `parse` node: validates and parses the request before any image is generated or edited."""

from redraft.errors import InputError
from redraft.nodes.context import StateUpdate
from redraft.nodes.run_context import RunContext
from redraft.runs.directories import create_run_directory
from redraft.runs.inputs import copy_inputs, validate_inputs
from redraft.runs.request import Request, parse_request
from redraft.runs.result import Candidate
from redraft.scene.command_resolution import create_detection_spec
from redraft.scene.commands import EditCommand
from redraft.scene.grammar.inline_syntax import select_options
from redraft.scene.inflection import singularize
from redraft.scene.prompt_rewriting import GenerationPrompt, list_negative_terms
from redraft.scene.spec import ObjectRequirement, Spec
from redraft.settings import Settings
from redraft.state import GenerationPlan, State
from redraft.strategies import STRATEGIES
from redraft.tools import parsing
from redraft.tools.meter import announce, track_usage
from redraft.tools.registry import BackendSet, create_backends
from redraft.tools.roles import get_capabilities, preload_backend


def parse(state: State, run_context: RunContext) -> StateUpdate:
    request, settings = parse_request(state), run_context.settings
    strategy = STRATEGIES[settings.strategy]
    if request.image and request.task != "check" and strategy.always_regenerates:
        raise InputError(
            f"strategy={strategy.name} regenerates the image, so it cannot {request.task} yours. "
            "Use auto or sld."
        )
    backends = create_backends(
        settings, run_context.response_cache, is_user_image=bool(request.image)
    )
    with track_usage(run_context.create_usage_tracker()) as tracker:
        validate_inputs(request)
        _announce_configuration(settings, backends)
        spec, commands = _parse_prompt(request, backends, settings.seed)
        if spec.ignored:
            announce(f"Ignored in the prompt: {'; '.join(spec.ignored)}", "config")
        if not request.image:
            _validate_supported_nouns(spec, backends)
        # An unavailable detector must fail before an image is paid for.
        if spec.objects:
            preload_backend(backends.detector)

    run_directory = run_context.run_directory or create_run_directory(settings.out, request.prompt)
    pending = generation_plan = None
    if request.image:
        request = copy_inputs(request, run_directory)
        pending = Candidate(action="first", image=str(request.image))
    else:
        negative_prompt = spec.negative_prompt
        if strategy.negates_absences:
            negative_prompt = ", ".join(list_negative_terms(spec))
        prompt = GenerationPrompt(prompt=spec.prompt, negative_prompt=negative_prompt)
        generation_plan = GenerationPlan(action="first", wording=prompt)

    # A thread's state persists between runs, so every key is reset.
    return {
        **dict.fromkeys(["goal", "plan", "halt", "status", "best_image", "result"]),
        **{key: [] for key in ("candidates", "tried", "exhausted", "routes", "notes")},
        "request": request,
        "run_dir": str(run_directory),
        "config_file": settings.config_file and settings.config_file.name,
        "spec": spec,
        "commands": commands,
        "pending": pending,
        "redraw": generation_plan,
        "approved": False,
        "cost": tracker.cost,
    }


def _announce_configuration(settings: Settings, backends: BackendSet) -> None:
    if settings.config_file:
        announce(f"Using settings from {settings.config_file}", "config")
    if roles := backends.list_remote_roles():
        announce(f"Hosted roles, which receive prompts and images: {', '.join(roles)}", "config")


def _parse_prompt(
    request: Request, backends: BackendSet, seed: int
) -> tuple[Spec, list[EditCommand]]:
    if request.layout is not None:
        requirements = [
            ObjectRequirement(
                noun=scene_object.noun, attributes=scene_object.present_attributes, at_least=0
            )
            for scene_object in request.layout
        ]
        return Spec(prompt=request.prompt, objects=requirements), []
    if request.task == "edit":
        commands = parsing.build_commands(request.prompt, backends, request.target is not None)
        return create_detection_spec(request.prompt, commands), commands
    prompt = request.prompt if request.image else select_options(request.prompt, seed)
    return parsing.build_spec(prompt, backends), []


def _validate_supported_nouns(spec: Spec, backends: BackendSet) -> None:
    """Raise InputError if the generator has a closed vocabulary that does not cover `spec`."""
    supported_nouns = get_capabilities(backends.generator).nouns
    if supported_nouns is None:
        return
    unsupported_nouns = [
        requirement.noun
        for requirement in spec.objects
        if requirement.at_least and requirement.noun not in supported_nouns
    ]
    open_text = " ".join(singularize(word) for claim in spec.open for word in claim.lower().split())
    has_supported_subject = spec.objects or any(noun in open_text for noun in supported_nouns)
    if unsupported_nouns or (open_text and not has_supported_subject):
        subjects = ", ".join(map(repr, unsupported_nouns or spec.open))
        raise InputError(
            f"This generator cannot generate {subjects}. It supports only: "
            f"{', '.join(supported_nouns)}.\n"
            "Use those nouns, or set `generator` to a general model such as stabilityai/sd-turbo "
            "(a 5 GB download that runs on a CPU)."
        )
