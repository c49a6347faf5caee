"""Serves redraft's tasks over the Model Context Protocol."""

import asyncio
from collections.abc import Callable
from concurrent.futures import wait
from itertools import count
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, ImageContent, TextContent, ToolAnnotations
from pydantic import BaseModel, Field

from redraft.errors import InputError, RedraftError
from redraft.graph.policy import AccessPolicy
from redraft.interfaces.agents.abilities import describe_editor, describe_generator
from redraft.interfaces.agents.arguments import (
    IMAGE_DESCRIPTION,
    Deadline,
    ImageArgument,
    ImagesArgument,
    OptionalText,
    Rounds,
    Seed,
    TargetArgument,
    ToolCall,
)
from redraft.interfaces.agents.responses import encode_preview, format_error, get_result_objects
from redraft.interfaces.agents.tool_call import ToolExecutor, ToolOutcome
from redraft.runs.result import Result, StopReason
from redraft.scene.findings import Status
from redraft.scene.layout import SceneObject
from redraft.tools.meter import Cost

Prompt = Annotated[str, Field(description='What the image should show: "two apples and no cup".')]
OptionalPrompt = Annotated[
    OptionalText, Field(description="What the image should show. Default: its embedded prompt.")
]
Instruction = Annotated[str, Field(description='Such as "remove the left apple".')]
InputImage = Annotated[ImageArgument, Field(description=IMAGE_DESCRIPTION)]
Nouns = Annotated[OptionalText, Field(description='Uncommon objects to detect too: "kayak, oar".')]


class FindingSummary(BaseModel):
    requirement: str
    status: Status
    evidence: str


class ToolOutput(BaseModel):
    status: Status
    image: str = Field(description="The path of the full-size image.")
    report: str = Field(description="The path of an HTML page that shows each round.")
    findings: list[FindingSummary]
    things: list[SceneObject] = Field(description="The detected objects, with boxes in pixels.")
    repairs: list[str]
    stop_reason: StopReason
    notes: list[str]
    cost: Cost


class RankedImage(BaseModel):
    index: int = Field(description="The index in `images`.")
    image: str
    status: Status
    score: float = Field(description="From 0 to 1: how well the image matches the prompt.")
    faults: list[str]


class RankingOutput(BaseModel):
    ranking: list[RankedImage] = Field(description="Best first.")


class ObjectsOutput(BaseModel):
    things: list[SceneObject] = Field(description="The detected objects, with boxes in pixels.")


ToolResponse = Annotated[CallToolResult, ToolOutput]


def build_server(policy: AccessPolicy) -> MCPServer:
    if policy.settings.approve:
        raise InputError("An MCP client approves each call itself. Remove approve=True.")
    readable_directories = policy.describe_readable_paths()
    server = MCPServer(
        "redraft",
        instructions=(
            "Generates and edits images, and verifies them against their prompts. "
            f"It reads files only in: {readable_directories}"
        ),
        log_level="WARNING",
    )
    register_read_only_tool = server.tool(annotations=ToolAnnotations(read_only_hint=True))

    def register_tool[F: Callable[..., Any]](*abilities: str) -> Callable[[F], F]:
        annotations = ToolAnnotations(read_only_hint=False, destructive_hint=False)
        return lambda function: server.tool(
            description=" ".join([str(function.__doc__), *abilities]), annotations=annotations
        )(function)

    editor_abilities = describe_editor(policy.settings)

    async def handle_call(ctx: Context, **arguments: Any) -> CallToolResult:
        loop, step_numbers = asyncio.get_running_loop(), count(1)

        def send_progress(message: str) -> None:
            notification = ctx.report_progress(next(step_numbers), None, message)
            # Waiting orders notifications before the result. The timeout covers a closed client.
            wait([asyncio.run_coroutine_threadsafe(notification, loop)], timeout=1)

        try:
            call = ToolCall(**arguments)
            outcome = await ToolExecutor(policy, send_progress).execute_call_async(call)
            return _create_tool_result(outcome, call)
        except (RedraftError, OSError) as error:
            raise ToolError(format_error(error)) from error

    @register_tool(describe_generator(policy.settings))
    async def generate(
        ctx: Context,
        prompt: Prompt,
        rounds: Rounds = None,
        seed: Seed = None,
        deadline: Deadline = None,
    ) -> ToolResponse:
        """Generate an image, verify it against the prompt, and repair the mismatches."""
        limits = {"rounds": rounds, "seed": seed, "deadline": deadline}
        return await handle_call(ctx, task="generate", prompt=prompt, **limits)

    @register_tool(editor_abilities)
    async def fix(
        ctx: Context,
        image: InputImage,
        prompt: OptionalPrompt = None,
        rounds: Rounds = None,
        seed: Seed = None,
        deadline: Deadline = None,
    ) -> ToolResponse:
        """Edit a copy of an image until it matches the prompt."""
        limits = {"rounds": rounds, "seed": seed, "deadline": deadline}
        return await handle_call(ctx, task="fix", image=image, prompt=prompt, **limits)

    @register_tool(editor_abilities)
    async def edit(
        ctx: Context,
        image: InputImage,
        instruction: Instruction,
        target: TargetArgument = None,
        seed: Seed = None,
        deadline: Deadline = None,
    ) -> ToolResponse:
        """Apply an instruction to a copy of an image."""
        options = {"target": target, "seed": seed, "deadline": deadline}
        return await handle_call(ctx, task="edit", image=image, prompt=instruction, **options)

    @register_read_only_tool
    async def check(ctx: Context, image: InputImage, prompt: OptionalPrompt = None) -> ToolResponse:
        """Report which requirements of the prompt an image meets, without editing it."""
        return await handle_call(ctx, task="check", image=image, prompt=prompt)

    @register_read_only_tool
    async def rank(
        ctx: Context,
        images: ImagesArgument,
        prompt: OptionalPrompt = None,
        deadline: Deadline = None,
    ) -> Annotated[CallToolResult, RankingOutput]:
        """Order images by how well they match the prompt, best first."""
        return await handle_call(ctx, task="rank", images=images, prompt=prompt, deadline=deadline)

    @register_read_only_tool
    async def list_objects(
        ctx: Context, image: InputImage, nouns: Nouns = None
    ) -> Annotated[CallToolResult, ObjectsOutput]:
        """List the objects in an image, with their boxes and the ids that `edit` accepts."""
        return await handle_call(ctx, task="list_objects", image=image, prompt=nouns)

    return server


def _create_tool_result(outcome: ToolOutcome, call: ToolCall) -> CallToolResult:
    content: list[Any] = [TextContent(type="text", text=outcome.text)]
    output: BaseModel
    if isinstance(result := outcome.artifact, Result):
        content.append(
            ImageContent(type="image", data=encode_preview(result), mime_type="image/jpeg")
        )
        output = _create_run_output(result)
    elif call.task == "rank":
        output = RankingOutput(ranking=[_create_ranked_image(each) for each in result])
    else:
        output = ObjectsOutput(things=result)
    return CallToolResult(content=content, structured_content=output.model_dump(mode="json"))


def _create_ranked_image(result: Result) -> RankedImage:
    return RankedImage(
        index=result.input_index or 0,
        image=str(result.source or result.image),
        status=result.status,
        score=result.score,
        faults=result.faults,
    )


def _create_run_output(result: Result) -> ToolOutput:
    return ToolOutput(
        status=result.status,
        image=str(result.image),
        report=str(result.report),
        findings=[FindingSummary(**dict(finding)) for finding in result.findings],
        things=get_result_objects(result),
        repairs=[candidate.action for candidate in result.repairs],
        stop_reason=result.stop_reason,
        notes=result.notes,
        cost=result.cost,
    )
