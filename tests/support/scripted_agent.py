"""A chat model that makes scripted tool calls, then repeats the last tool message."""

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult


def create_tool_call(**arguments):
    return {"type": "tool_call", "name": "redraft", "id": "1", "args": arguments}


class ScriptedAgent(BaseChatModel):
    calls: list[dict]

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        call_count = sum(message.type == "tool" for message in messages)
        calls = [
            {"name": "redraft", "args": arguments, "id": str(call_count)}
            for arguments in self.calls[call_count:][:1]
        ]
        response = AIMessage("" if calls else messages[-1].text, tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=response)])
