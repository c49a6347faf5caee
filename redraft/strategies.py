"""The behavior of each repair strategy. No other module compares strategy names."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from redraft.settings import Strategy


@dataclass(frozen=True, kw_only=True)
class StrategyConfig:
    name: Strategy
    # Routing. With neither `always_*` flag, the findings select the repair.
    always_regenerates: bool = False  # Such a strategy cannot repair a user's image.
    always_edits: bool = False
    stops_when_met: bool = False
    keeps_last_candidate: bool = False  # Otherwise the highest-ranked candidate is the result.
    # Generation.
    rewrites_prompt: bool = True
    reuses_seed: bool = False
    negates_absences: bool = False  # Absence requirements go into the first negative prompt.
    sends_findings_to_rewriter: bool = False
    limits_chat_calls: bool = False  # At most two in a round.
    # Editing.
    prefers_controller: bool = False  # A chat model, if set, plans every layout.
    recomposes_latents: bool = False  # The whole image is denoised again, if the editor can.
    validates_operations: bool = True  # The editor may decline a plan before it is applied.
    fuses_scores: bool = True  # Detections in an edited user image use the earlier scores.


STRATEGIES: Mapping[Strategy, StrategyConfig] = MappingProxyType(
    {
        config.name: config
        for config in (
            StrategyConfig(
                name="auto",
                stops_when_met=True,
                negates_absences=True,
                sends_findings_to_rewriter=True,
                limits_chat_calls=True,
            ),
            StrategyConfig(
                name="resample", always_regenerates=True, stops_when_met=True, rewrites_prompt=False
            ),
            StrategyConfig(
                name="tir", always_regenerates=True, keeps_last_candidate=True, reuses_seed=True
            ),
            StrategyConfig(
                name="sld",
                always_edits=True,
                keeps_last_candidate=True,
                prefers_controller=True,
                recomposes_latents=True,
                validates_operations=False,
                fuses_scores=False,
            ),
        )
    }
)
