"""The `rewrite_prompt` node: chooses the prompt of the next generation."""

from functools import partial

from redraft.nodes.context import NodeContext, StateUpdate, node
from redraft.nodes.routing import get_best_candidate, needs_first_image
from redraft.scene.prompt_rewriting import rewrite_by_rules
from redraft.state import GenerationPlan
from redraft.tools.meter import announce
from redraft.tools.roles import Generator, TokenCounter, get_capabilities


@node
def rewrite_prompt(context: NodeContext) -> StateUpdate:
    state, strategy, candidates = context.state, context.strategy, context.state["candidates"]
    # The first images share a prompt, so the history lists only the last of them.
    history = [
        candidate.wording
        for candidate in candidates[context.first_image_count - 1 :]
        if candidate.wording and candidate.action != "edit"
    ]
    if needs_first_image(context):
        return {"redraw": GenerationPlan(action="first", wording=history[0])}
    if not strategy.rewrites_prompt:
        return {"redraw": GenerationPlan(action="resample", wording=history[0])}

    announce("Rewriting the prompt", "rewrite")
    best = get_best_candidate(context)
    # Of a round's two chat calls, one is reserved for the judge, and the planner may use one.
    previous_chat_calls = sum(candidate.cost.llm_calls for candidate in candidates)
    is_at_limit = strategy.limits_chat_calls and state["cost"].llm_calls > previous_chat_calls
    if (chat := context.backends.chat) and not is_at_limit:
        from redraft.tools.chat.rewriter import rewrite_with_chat

        prompt = rewrite_with_chat(
            chat,
            state["spec"],
            context.load_candidate_image(best).opaque_rgb,
            history,
            best.findings if strategy.sends_findings_to_rewriter else None,
            partial(_is_within_token_limit, context.backends.generator),
        )
    else:
        prompt = rewrite_by_rules(state["spec"], best.findings, history)
    return {"redraw": GenerationPlan(action="rewrite", wording=prompt)}


def _is_within_token_limit(generator: Generator, text: str) -> bool:
    limit = get_capabilities(generator).token_limit
    if not limit or not isinstance(generator, TokenCounter):
        return True
    return generator.count_tokens(text) <= limit
