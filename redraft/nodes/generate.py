"""The `generate` node: runs the generator on the pending generation plan."""

from redraft.imaging.io import save_image
from redraft.nodes.context import NodeContext, StateUpdate, node
from redraft.nodes.routing import select_candidate
from redraft.runs.result import Candidate
from redraft.tools.meter import announce
from redraft.tools.roles import Drawing
from redraft.tools.validation import validate_image


@node
def generate(context: NodeContext) -> StateUpdate:
    state, settings = context.state, context.settings
    if (plan := state["redraw"]) is None or state["halt"]:
        return {}
    prompt, is_first = plan.wording, plan.action == "first"
    seed = context.next_first_seed if is_first else _select_round_seed(context)
    negative_prompts = dict.fromkeys([settings.negative_prompt, prompt.negative_prompt])
    negative_prompt = ", ".join(filter(None, negative_prompts))
    announce(f"Generating: {prompt.prompt}", "generate")
    request = Drawing(
        prompt.prompt, seed, negative_prompt, settings.dimensions, settings.steps, settings.guidance
    )
    image = validate_image(context.backends.generator.generate(request), "generator")
    pending = Candidate(
        action=plan.action,
        round=0 if is_first else context.rounds_used + 1,
        image=save_image(image, context.run_directory, f"round-{len(state['candidates'])}"),
        wording=prompt,
        seed=seed,
    )
    return {"pending": pending, "redraw": None}


def _select_round_seed(context: NodeContext) -> int:
    """Return a new seed, or the best first image's seed if the strategy reuses it."""
    if not context.strategy.reuses_seed:
        return context.next_seed
    first_images = context.state["candidates"][: context.first_image_count]
    seed = first_images[select_candidate(first_images, context.strategy)].seed
    return context.settings.seed if seed is None else seed
