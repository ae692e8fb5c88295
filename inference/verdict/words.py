"""What the verdict says of draws that it cannot judge, or cannot pass."""

from collections.abc import Iterable, Mapping, Sequence

from conjugacy.core.wording import joined, number, percent

STUCK = (
    "A chain is stuck: {name} keeps one value for {draws:,} draws. "
    "Tune for longer, or lower the step size."
)
COPIED = "Two chains are copies, or nearly so. Give each chain its own seed."
REPEATED = (
    "{share} of the draws repeat earlier ones: they were duplicated or resampled, or rounding "
    "made them equal. Pass each draw once, in full."
)
INTERLEAVED = (
    "The draws look like {chains} chains, interleaved in one. "
    "Give them the shape (chain, draw, ...), or a column 'chain'."
)
SLOW = (
    "The draws of {name} are worth {ess} independent ones, and a pass needs {needed}. "
    "Run longer chains, or reparameterise."
)
DISAGREEING = (
    "The chains disagree on {name}: R-hat is {r_hat:.3f}. Tune for longer, and discard the warm-up."
)
DIVERGENT = (
    "The sampler had {divergences}, so it may have missed a region. "
    "Raise target_accept, or reparameterise."
)
TOO_ROUNDED = (
    "The draws of {name} are rounded to {precision}, and that rounding hides too much for a pass. "
    "Sample in double precision, and save every figure."
)
ROUNDED = (
    "The draws of {name} are rounded to {precision}, and that rounding hides {lost} of what they "
    "could show."
)
ON_A_BOUND = (
    "Rounding has put {count:,} of the draws{which} on a bound, where the density cannot score "
    "them. Save draws at full precision, or reparameterise."
)
BLURRED = "Rounding blurs the draws of {name} too much. Save every figure."
FLAT = "The density hardly falls along {name}. Is the posterior proper?"
RESTORED = "The draws lack {names}, which the model's formulas gave from {sources}."
UNRESTORED = (
    "The draws lack {name}, and rounding or a factor of 0 keeps it from being rebuilt from "
    "{source}. Store {name} too, or save every figure."
)
UNKNOWN_CENTRES = (
    "Bambi moves the intercept of its draws by the predictors' means, which its PyMC model does "
    "not keep, so these cannot be judged by that alone. Pass the bambi.Model itself."
)
ONE_BY_ONE = (
    "The entries of {names} were judged one by one, so a wrong dependence would go unseen. To see "
    "it, give every free variable."
)
CENTRED = "The draws hold each intercept as Bambi samples it, at the means of the predictors."
UNCENTRED = "The draws hold each intercept as Bambi reports it, where the predictors are 0."

CRAWLS = "crawls, while the others mix"
LABELS = (
    "The labels are switched: the entries of {name} trade places between chains or within them, "
    "and agree once each draw is sorted."
)
ONE_LABELLING = (
    "The labels can be switched: the model cannot tell the entries of {name} apart, and the draws "
    "keep to one order of them. Only what depends on the order is wrong."
)
NARROW_FIT = (
    "The draws look like those of a variational fit that is too narrow: they are independent and "
    "normal, and {name} has {ratio} times the spread that it needs."
)
REMEDIES = {
    "stuck chain": (
        "Sample again with more tuning, or from other initial values. Dropping a stuck chain can "
        "hide a region that the others miss."
    ),
    "separate modes": (
        "More draws will not weigh the modes. Use pm.sample_smc, or a prior that picks one out."
    ),
    "missed mode": "Use pm.sample_smc, or a prior that rules that mode out.",
    "switched labels": (
        "Order the components, with transform=pm.distributions.transforms.ordered and sorted "
        "initial values, or report only what does not depend on their order."
    ),
    "funnel": (
        "Write the effects as non-centred: mean + sd * z, for a standard normal z "
        "of their shape. A higher target_accept only gets a little further in."
    ),
    "missing Jacobian": (
        "Where the sampler moves log x or logit x, add log x or log x(1 − x) to the log density, "
        "once. A prior stated on x itself in PyMC needs nothing added."
    ),
    "narrow fit": ("Sample with NUTS. Full-rank ADVI mends only the part that correlations cause."),
}


def stay(count: int, draws: int) -> str:
    return "never moves" if count == draws else f"keeps one value for {count:,} draws"


def stuck(chains: Mapping[int, str], count: int) -> str:
    (first, how), *_ = chains.items()
    if len(chains) == 1:
        return f"Chain {first} is stuck: it {how}."
    which = "All chains" if len(chains) == count else f"Chains {joined(map(str, chains))}"
    return f"{which} are stuck: chain {first} {how}."


def modes(name: str, chains: Sequence[int], medians: Iterable[float]) -> str:
    first, second = (f"{number(m, 3)} in chain {c}" for c, m in zip(chains, medians, strict=True))
    return f"The chains are in different modes: {name} stays near {first}, and near {second}."


def missed_mode(name: str, share: float) -> str:
    return (
        f"No chain found another mode of {name}, which holds about {percent(share, 2)} of the mass."
    )


def funnel(scale: str, effects: str, is_low: bool) -> str:
    return (
        f"This is a funnel: as {scale} {'falls' if is_low else 'rises'}, {effects} is squeezed "
        "into a neck that the sampler's steps are too long for."
    )


def jacobian(name: str, is_missing: bool) -> str:
    what = "a missing Jacobian" if is_missing else "a Jacobian counted twice"
    return f"The error in {name} is just what {what} of its transform would cause."


def exactly(integrated: Sequence[str]) -> str:
    how = (
        f"exact posterior, integrated over {joined(integrated)} by quadrature"
        if integrated
        else "closed form"
    )
    return (
        f"Judged by the model's {how}. That cannot show that the model is the one you meant, or "
        "suits the data."
    )
