"""Detects a blank image, which is also what a safety filter returns."""

import numpy as np

from redraft.imaging.io import downscale_image
from redraft.scene.findings import Finding
from redraft.tools.verification.protocol import Answers, VerificationContext, Verifier

MAX_BLANK_RANGE = 4  # Between the minimum and the maximum of each 8-bit channel.


class BlankImageVerifier(Verifier):
    """Returns a finding only for a blank image."""

    name = "blank_image"

    def is_applicable(self, context: VerificationContext) -> bool:
        return not context.is_instruction

    def verify_requirements(self, context: VerificationContext, answers: Answers) -> list[Finding]:
        extrema = downscale_image(context.image, 256).getextrema()
        if np.ptp(extrema, axis=1).max() > MAX_BLANK_RANGE:
            return []
        evidence = "The frame is one flat colour: blank or blocked."
        return [Finding.from_probability("a picture", "frame", 0, evidence, key="image")]
