"""redraft as one LangChain tool."""

from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException

from redraft.errors import RedraftError, format_validation_error
from redraft.graph.policy import Directories, load_policy
from redraft.interfaces.agents.abilities import describe_editor, describe_generator
from redraft.interfaces.agents.arguments import ToolCall
from redraft.interfaces.agents.responses import encode_preview, format_error
from redraft.interfaces.agents.tool_call import ToolExecutor, ToolOutcome
from redraft.interfaces.approval import split_approver
from redraft.runs.result import Result
from redraft.tools.meter import ProgressCallback

DESCRIPTION = """\
Generates an image, verifies it against the prompt, and repairs the mismatches. State counts, \
colors and positions explicitly: "two red apples left of a blue cup". With `image`, it works on a \
copy of that image: task "fix" makes it match the prompt, "edit" applies an instruction such as \
"remove the left apple", "check" only reports, "ask" answers a question, and "list_objects" gives \
the ids for `target`. "rank" orders `images` by their match to the prompt. The response has the \
status (met, unmet or uncertain), the changes, the requirements that are not met, and the path of \
the image."""


def as_tool(
    *,
    allow_folders: Directories | None = None,
    show_image: bool = False,
    progress: ProgressCallback | None = None,
    **settings: Any,
) -> BaseTool:
    """Create a tool whose content is a text summary and whose artifact is the Result.

    An agent may read images only in `allow_folders` and in callers' runs under `out`. `settings`
    are its upper limits. `show_image` adds the image to the content, which some providers reject.
    """
    approver, settings = split_approver(settings)
    policy = load_policy(allow_folders, **settings)
    executor = ToolExecutor(policy, progress, approver)

    def format_response(outcome: ToolOutcome) -> tuple[Any, Any]:
        text, artifact = outcome
        if not (show_image and isinstance(artifact, Result)):
            return text, artifact
        image = {"type": "image", "base64": encode_preview(artifact), "mime_type": "image/jpeg"}
        return [{"type": "text", "text": text}, image], artifact

    def call_tool(**arguments: Any) -> tuple[Any, Any]:
        with _convert_errors():
            return format_response(executor.execute_call(ToolCall(**arguments)))

    async def call_tool_async(**arguments: Any) -> tuple[Any, Any]:
        with _convert_errors():
            return format_response(await executor.execute_call_async(ToolCall(**arguments)))

    abilities = describe_generator(policy.settings), describe_editor(policy.settings)
    return StructuredTool(
        name="redraft",
        description=" ".join([DESCRIPTION, *abilities]),
        args_schema=ToolCall,
        func=call_tool,
        coroutine=call_tool_async,
        response_format="content_and_artifact",
        handle_tool_error=True,
        handle_validation_error=lambda error: (
            f"error: {format_validation_error(error, 'arguments')}"
        ),
    )


@contextmanager
def _convert_errors() -> Generator[None]:
    try:
        yield
    except (RedraftError, OSError) as error:
        raise ToolException(f"error: {format_error(error)}") from error
