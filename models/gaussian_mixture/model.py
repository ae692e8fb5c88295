"""The Gaussian mixture: from rows with few labels, or none, to a fit."""

from dataclasses import dataclass

from conjugacy.core.audience import worded
from conjugacy.core.counts import at_least_one
from conjugacy.core.inputs import over_rows
from conjugacy.core.progress import progress_if_slow
from conjugacy.core.types import Column, Table
from conjugacy.core.wording import counted, listed, one_of
from conjugacy.models.base import fitted
from conjugacy.models.gaussian_classes.model import COVARIANCES, Covariance
from conjugacy.models.gaussian_classes.statistics import refuse_oversize
from conjugacy.models.gaussian_mixture.fitting import Fitting
from conjugacy.models.gaussian_mixture.predictions import GaussianMixtureFit
from conjugacy.models.gaussian_mixture.presentation import Seen
from conjugacy.models.gaussian_mixture.sample import Sample
from conjugacy.models.gaussian_mixture.scaling import Scaling


@dataclass(frozen=True)
class GaussianMixture:
    """`GaussianClasses` with the labels hidden: x ~ Σ_k pi_k Normal(mu_k, Sigma_k).

    It has no closed form. The fit is a variational approximation, whose every step is a conjugate
    update. `components` is the number of Normals, and `covariance` is "full", "shared" or
    "diagonal". What is None is chosen from the data, and components that overlap then make one
    cluster. The result depends neither on the columns' units nor on chance.

    >>> import conjugacy as cj
    >>> X, _ = cj.datasets.penguins()
    >>> cj.GaussianMixture().fit(X).counts.round()
    array([154., 123.,  65.])
    """

    components: int | None = None
    covariance: Covariance | None = None

    def __post_init__(self) -> None:
        if self.components is not None:
            object.__setattr__(self, "components", at_least_one(self.components, "components"))
        if self.covariance is not None:
            one_of("covariance", self.covariance, COVARIANCES)

    def fit(
        self, X: Table, y: Column | None = None, *, progress: bool = True
    ) -> GaussianMixtureFit:
        """Learn from X of shape (N, d), which may have NaN cells, and be a Dask collection.

        y, of shape (N,), may label some rows, and has None or NaN for the others. The clusters are
        then its classes. A fit that takes over a few seconds shows progress on standard error.

        >>> fit = GaussianMixture().fit([0, 1, 2, 7, 8, 9], ["low", None, None, None, None, "high"])
        >>> fit.predict([1.5, 7.5]).tolist()
        ['low', 'high']
        """
        with progress_if_slow("Fitting the mixture", progress) as done:
            sample = over_rows(Sample.of, X=X, y=y)
            self._require_suitable(sample)
            scaling = Scaling.of(sample.values, sample.features)
            fitting = Fitting(X, y, sample, scaling, self.covariance, done)
            if sample.labelled:
                mixture = fitting.of_partly_labelled()
            else:
                mixture = fitting.of_unlabelled(self.components)
        fit = GaussianMixtureFit(self, mixture, scaling, Seen.of(sample, scaling, mixture), sample)
        return fitted(fit, outcome=y)

    def _require_suitable(self, sample: Sample) -> None:
        option, width = worded(python="components", command="--components"), len(sample.features)
        if not sample.rows:
            raise ValueError("There are no rows to fit. Give at least one row with a value.")
        if sample.labelled and self.components not in (None, len(sample.classes)):
            raise ValueError(
                f"The labels name {counted(len(sample.classes), 'class', 'classes')} "
                f"({listed(sample.classes)}), and each is one component. Leave out {option}, or "
                f"label rows of {self.components} classes."
            )
        if (self.components or 1) > sample.rows:
            raise ValueError(
                f"{counted(sample.rows, 'row')} cannot fill {self.components} components. "
                f"Lower {option}, or leave it out."
            )
        count = self.components or len(sample.classes) or 1
        refuse_oversize(
            count, *((1, width) if self.covariance in ("full", "shared") else (width, 1))
        )
