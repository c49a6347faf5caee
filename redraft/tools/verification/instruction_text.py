"""Verifies the text that an unparsed instruction quotes."""

from redraft.scene.findings import Finding
from redraft.scene.free_form import find_requested_text
from redraft.scene.text_requirements import TextRequirement
from redraft.tools.verification.edit_operations import INSTRUCTION_KEY
from redraft.tools.verification.protocol import Answers, VerificationContext, Verifier
from redraft.tools.verification.written_text import verify_text


class InstructionTextVerifier(Verifier):
    name = "instruction_text"

    def is_applicable(self, context: VerificationContext) -> bool:
        return context.goal is not None and not context.goal.operations

    def verify_requirements(self, context: VerificationContext, answers: Answers) -> list[Finding]:
        instruction = context.spec.prompt
        if not (text := find_requested_text(instruction)):
            return []
        requirement = TextRequirement(instruction, INSTRUCTION_KEY, expected=(text,))
        return verify_text(context.image, {"instruction.text": requirement}, context.backends.ocr)
