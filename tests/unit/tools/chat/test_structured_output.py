"""The response cache is keyed on request bytes, so schemas and repair hints must not change."""

import json
from hashlib import sha256

import pytest

from redraft.tools.chat.instruction_schema import InstructionParseResponse
from redraft.tools.chat.judge import JudgeResponse
from redraft.tools.chat.layout_planner import LayoutResponse
from redraft.tools.chat.parser import PromptParseResponse
from redraft.tools.chat.rewriter import GuidedRewriteResponse, RewriteResponse
from redraft.tools.chat.structured_output import Completion, build_json_schema, parse_response

FORMAT_1_DIGESTS = {
    JudgeResponse: "6a6d4b950a5812a9c1815309829eb472cc454390115ffb74ae017aecd4161811",
    LayoutResponse: "3018bae78d16f99a21ff5776c3f50ce7688f1affd7814c1947fba12dca532a41",
    PromptParseResponse: "0037be791718c91afd4211c4b04a134b0811f234d91d8b2b8c464c265558ceb1",
    InstructionParseResponse: "5b55954c34b9b0a1c5bce8c942b96d260d36832bd17c4cf52c44aa2a18728ee5",
    RewriteResponse: "a4d3d690e9814550a9e97bb755d04983a93ee3660d7516546a9c83b0757de599",
    GuidedRewriteResponse: "430de1a10fd8cb1ca1589db0eaab5addf1209bb81277072b5697548bc1ccc969",
}


@pytest.mark.parametrize(("response_model", "expected_digest"), FORMAT_1_DIGESTS.items())
def test_build_json_schema_matches_format_1_digest(response_model, expected_digest):
    schema_bytes = json.dumps(build_json_schema(response_model)).encode()
    assert sha256(schema_bytes).hexdigest() == expected_digest


def test_parse_response_reports_wire_name_when_item_is_not_an_object():
    with pytest.raises(ValueError, match=r"^objects\.0: .* instance of Entry$"):
        parse_response(Completion('{"reasoning": "", "objects": [1]}'), LayoutResponse)
