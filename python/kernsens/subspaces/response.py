"""The response surface on the active variables."""

from dataclasses import dataclass

import numpy as np

from kernsens._base.types import Floats
from kernsens.models.inputs.scaled import ScaledRuns
from kernsens.models.predictor import Predictor
from kernsens.models.process.fitting import SURFACE
from kernsens.models.process.tuning import Budget
from kernsens.models.surface import Examples, Regressor, Surface, UserSurface, fit_surface
from kernsens.subspaces.projection import Projection


@dataclass(frozen=True)
class Response:
    """How it is to be fitted."""

    projection: Projection
    budget: Budget = SURFACE
    regressor: Regressor | None = None
    strengths: Floats | None = None  # the mean squared slope along each active variable
    useful: int | None = None  # if only the first so many active variables are
    sloped: bool = False  # whether the runs' gradients are observations too

    def examples(self, runs: ScaledRuns) -> Examples:
        projection, useful = self.projection, self.useful or self.projection.dim
        columns, gradients = projection(runs.inputs()), None
        columns[:, useful : projection.dim] = 0.0
        if self.sloped and runs.gradients is not None:
            tangents = projection.tangents(runs.points())[..., :useful]
            slopes = runs.scaled_gradients() @ np.linalg.pinv(tangents).mT
            gradients = np.pad(slopes, ((0, 0), (0, 0), (0, columns.shape[1] - useful)))
        counts, y = projection.level_counts, runs.outputs()
        return Examples(columns, counts, y, gradients=gradients, strengths=self.strengths)

    def surface(self, examples: Examples) -> Surface | UserSurface:
        if self.regressor is None:
            return fit_surface(examples, self.budget)[0]
        return UserSurface.fitted(self.regressor, examples)

    def predictor(self, runs: ScaledRuns) -> Predictor:
        return Predictor(self.projection, self.surface(self.examples(runs)))
