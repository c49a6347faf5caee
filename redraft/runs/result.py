"""The result of a run, and its candidates. Field names are part of the stored format."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from redraft.runs.rendering import render_template
from redraft.scene.findings import Finding, Status, aggregate_status
from redraft.scene.layout import Layout
from redraft.scene.operations import Operation
from redraft.scene.prompt_rewriting import GenerationPrompt
from redraft.scene.spec import Spec
from redraft.schema import FrozenModel
from redraft.tools.meter import Cost
from redraft.tools.verification.score import compute_score

REPORT_FILE = "report.html"
MAX_NOTEBOOK_IMAGE_SIDE = 512

Task = Literal["generate", "fix", "edit", "check"]
StopReason = Literal[
    "checked", "layout_unchanged", "max_rounds", "budget", "stopped", "error", "cannot_repair"
]
# No directory part, so that an edited state or run.json cannot point outside the run directory.
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
NextNode = Literal["plan_boxes", "apply_latent_ops", "rewrite_prompt", "finish"]


def _estimate_score(fields: dict[str, Any]) -> float:
    """Return the default `score`, as for a format-1 run, from the findings alone."""
    return compute_score(findings) if (findings := fields.get("findings")) else 0.0


class Route(FrozenModel):
    next: NextNode
    reason: str
    stop_reason: StopReason | None = None


class EarlyStop(FrozenModel):
    """Why a run stopped before its routing would have finished it."""

    reason: StopReason
    message: str
    lasting: bool = False  # Whether another run would fail too, as with an invalid key.


class CandidateMetadata(FrozenModel):
    """A candidate without its files."""

    action: Literal["first", "edit", "rewrite", "resample"]
    round: int = 0  # May skip values: a round whose edit was declined has no candidate.
    reason: str = ""  # The reason of the route that led to this candidate.
    wording: GenerationPrompt | None = None  # None for a user's image and its edits.
    seed: int | None = None
    source: int | None = None  # The index of the candidate that was edited.
    operations: list[Operation] = []
    changed_pixels: int = 0
    layout: Layout | None = None
    findings: list[Finding] = []
    score: float = Field(default_factory=_estimate_score, ge=0, le=1)  # 0 until it is verified.
    cost: Cost = Cost()

    @property
    def status(self) -> Status:
        return aggregate_status(self.findings)


class Candidate(CandidateMetadata):
    """One image of a run. File names are relative to the run directory."""

    image: FileName
    overlay: FileName | None = None
    changed: FileName | None = None  # The union of the masks of all edits that led to it.


class Result(FrozenModel):
    status: Status
    image: Path
    changed: Path | None  # A mask, white where edits changed the image.
    findings: list[Finding]
    score: float = Field(default_factory=_estimate_score, ge=0, le=1)  # Of the chosen candidate.
    stop_reason: StopReason
    run_dir: Path
    cost: Cost
    task: Task
    prompt: str
    spec: Spec
    first: Candidate
    rounds: list[Candidate]
    chosen: int  # The index of `image` in `candidates`.
    routes: list[Route]
    notes: list[str]  # Declined edits and non-fatal errors.
    halt: EarlyStop | None
    settings: dict[str, Any]  # With the resolved model of each role.
    pruned_candidates: list[CandidateMetadata] = []  # The history, after `prune_candidates`.
    config_file: str | None = None  # The name, without a directory, of the file that was read.
    hosted_roles: list[str] = []  # The roles whose backends are remote services.
    # Set by `rank_images`, and never stored: a run directory holds no path of an input.
    source: Path | None = None  # The input file. None for a Pillow image.
    input_index: int | None = None  # The input's index, after directories are expanded.

    @property
    def candidates(self) -> list[Candidate]:
        return [self.first, *self.rounds]

    @property
    def faults(self) -> list[str]:
        """The requirements that are not met."""
        return [finding.requirement for finding in self.findings if finding.status != "met"]

    @property
    def repairs(self) -> list[Candidate]:
        """`rounds` without the additional first images of `candidate_count`."""
        return [candidate for candidate in self.rounds if candidate.action != "first"]

    @property
    def report(self) -> Path:
        return self.run_dir / REPORT_FILE

    @property
    def file_names(self) -> dict[str, str | None]:
        """`image` and `changed`, relative to `run_dir`."""
        return {"image": self.image.name, "changed": self.changed.name if self.changed else None}

    def prune_candidates(self) -> Self:
        """Return a copy with only the chosen candidate, which refers to the final files."""
        history = [
            CandidateMetadata(
                **{name: getattr(candidate, name) for name in CandidateMetadata.model_fields}
            )
            for candidate in self.candidates
        ]
        return self.replace_fields(
            first=self.candidates[self.chosen].replace_fields(
                **self.file_names, overlay=None, source=None
            ),
            rounds=[],
            chosen=0,
            pruned_candidates=self.pruned_candidates or history,
        )

    def _repr_html_(self) -> str:
        return render_template("notebook.html", self.run_dir, MAX_NOTEBOOK_IMAGE_SIDE, result=self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Print a short form: a notebook stores this text beside the HTML, and `repr` is long."""
        printer.text(f"<Result {self.status}: {self.image.name}>")
