"""`conjugacy means`."""

from conjugacy.models.command import (
    BY,
    UNIT,
    Column,
    Command,
    Setting,
    Settings,
    given_together,
    option,
    value_per_row,
    values_by_group,
)
from conjugacy.models.normal_means.closed_form import NormalMeans
from conjugacy.models.normal_means.prior import NormalInverseGamma

_PRIOR = "prior (default: the reference prior, which gives Student's intervals)"


def prior_settings(mean: str, sd: str) -> tuple[Setting, ...]:
    """The options that `prior_from` reads, with the help for the first two."""
    strength = "how many rows each of those guesses is worth (default: 1)"
    return (
        Setting("prior_mean", mean, group=_PRIOR),
        Setting("prior_sd", sd, group=_PRIOR),
        Setting("prior_strength", strength, metavar="N", group=_PRIOR),
    )


def prior_from(settings: Settings) -> NormalInverseGamma:
    """A guess of the mean, of the standard deviation, of both or of neither."""
    for name in ("prior_sd", "prior_strength", "known_sd"):
        if not settings.get(name, 1) > 0:
            raise ValueError(f"{option(name)} must be positive; got {settings[name]:g}.")
    if "prior_strength" in settings and not {"prior_mean", "prior_sd"} & set(settings):
        raise ValueError("--prior-strength weighs a guess. Give --prior-mean or --prior-sd too.")
    rows = settings.get("prior_strength", 1)
    kappa, alpha = rows * ("prior_mean" in settings), rows / 2 * ("prior_sd" in settings)
    beta = alpha * settings.get("prior_sd", 0) ** 2
    return NormalInverseGamma(settings.get("prior_mean", 0), kappa, alpha, beta)


def _model(settings: Settings) -> NormalMeans:
    known = given_together(settings, "known_sd", without=("prior_sd",))
    return NormalMeans(prior_from(settings), variance=settings["known_sd"] ** 2 if known else None)


COMMAND = Command(
    name="means",
    purpose="estimate a mean, or find the group with the best one",
    examples=(
        "players.csv --by version --value rounds --control old --report rounds.html",
        "deliveries.csv --by depot --value minutes --better lower --tolerance 0.5",
    ),
    columns=(BY, Column("value", "number", "the measurement in each row", "outcome", True), UNIT),
    settings=(
        *prior_settings("a guess of each group's mean", "a guess of the rows' standard deviation"),
        Setting(
            "known_sd", "the rows' standard deviation, if it is known", metavar="SD", group=_PRIOR
        ),
    ),
    model=_model,
    rows=values_by_group,
    pairs=value_per_row,
)
