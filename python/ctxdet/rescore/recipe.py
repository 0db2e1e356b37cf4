"""What a preset of `Rescorer` decides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self

from ctxdet._utils.arrays import Floats
from ctxdet.cues import Cue
from ctxdet.cues.polar import Polar
from ctxdet.features import SiftWords
from ctxdet.learn.calibration import Platt
from ctxdet.rescore.prior import Form
from ctxdet.rescore.score_head import MMC
from ctxdet.rescore.training_set import ClassExamples, TrainingSet

# Of a class's Platt scaling around that of all, where each class's margins have their own scale.
UNLIKE_MARGINS = Platt(slope=1.0, intercept=2.0)


@dataclass(frozen=True)
class ClassFit:
    """Attributes:
    held_out: each candidate's margin from a model that did not see its fold.
    details: the settings chosen, for the report.
    kept_because: why the class keeps the detector's order, if it does.
    """

    model: MMC
    held_out: Floats
    details: dict[str, float] = field(default_factory=dict)
    converged: bool = True
    kept_because: str | None = None

    @classmethod
    def unchanged(cls, examples: ClassExamples, because: str) -> Self:
        return cls(MMC(), examples.prior, kept_because=because)


@dataclass(frozen=True)
class Solution:
    """A fit for each class, with what was chosen for all of them.

    Attributes:
        unshrunk: each class's held-out margins before context was held back, if it may be.
    """

    fits: list[ClassFit]
    cue_weights: dict[str, float]
    settings: dict[str, float]
    unshrunk: Sequence[Floats] | None = None


class LearningCurve(NamedTuple):
    """What half of the images teach, as a share of what they all do."""

    half: float
    rises: bool


class Recipe(ABC):
    """Attributes:
    sift: what it means by features="sift".
    directions: of the polar cue, unless the user says.
    max_candidates: of one class, to train on.
    trial_images: on which to ask whether pixels help; 0 to use them regardless.
    min_folds: in which a class must have both true and false candidates.
    calibration: the variances of a rescored class's Platt scaling around that of all.
    """

    name: ClassVar[str]
    prior_form: ClassVar[Form]
    cue_types: ClassVar[Mapping[str, type[Cue]]]
    sift: ClassVar[SiftWords]
    directions: ClassVar[int]
    max_candidates: ClassVar[int]
    trial_images: ClassVar[int] = 0
    min_folds: ClassVar[int]
    calibration: ClassVar[Platt]

    def cues(
        self, names: Sequence[str] | None, directions: int | None, radii: Sequence[float]
    ) -> list[Cue]:
        """Unfitted, from the settings of `Rescorer`."""
        directions = self.directions if directions is None else directions
        types = (self.cue_types[name] for name in self.cue_names(names))
        return [cue(directions, radii) if issubclass(cue, Polar) else cue() for cue in types]

    @abstractmethod
    def cue_names(self, asked_for: Sequence[str] | None) -> list[str]:
        """Those to try, given the user's `cues=`."""

    def pixels_help(self, trial: TrainingSet, seed: int) -> bool:
        return True

    def learning_curve(self, training: TrainingSet, seed: int) -> LearningCurve | None:
        return None

    @abstractmethod
    def fit(self, training: TrainingSet, d: float | None, seed: int) -> Solution:
        """`d` is the size of the ambiguous set, if the user gives one."""
