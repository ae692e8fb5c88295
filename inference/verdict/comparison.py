"""The result of comparing draws with a posterior."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from conjugacy.core.audience import worded
from conjugacy.core.display import Displayed, Panel
from conjugacy.core.wording import counted, listed, number, percent
from conjugacy.inference.mcmc.draws import Draws
from conjugacy.inference.verdict import words
from conjugacy.inference.verdict.causes import Diagnosis
from conjugacy.inference.verdict.checks import PAIR_WINDOW
from conjugacy.inference.verdict.findings import Finding
from conjugacy.inference.verdict.table import side_by_side
from conjugacy.models.base import ExactFit
from conjugacy.models.distributions.distribution import ParameterSpace

if TYPE_CHECKING:
    import pymc as pm

type Verdict = Literal["pass", "fail", "inconclusive"]
type Method = Literal["closed form", "conditional scores"]

_SHOWN = 6


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """`verdict` is "pass", "fail" or "inconclusive". Only a pass is true in an `if`.

    `findings` say what is wrong, and `reasons` why the chains cannot pass. A pass could have
    detected, 19 times in 20, a shift of `detectable_shift` sds in any one parameter, or a relative
    error of `detectable_scale` in its sd. `ess` and `r_hat` are the worst over all parameters.
    `diagnoses` are any usual causes, each with its `remedy`. `method` says how the draws were
    judged and `limits` what that cannot see. `details` are the limits and reasons that are not
    printed. With no exact posterior, `fit` is None.
    """

    verdict: Verdict
    false_alarm: float
    draws: Draws
    fit: ExactFit | None
    findings: tuple[Finding, ...] = ()
    reasons: tuple[str, ...] = ()
    ess: float = np.nan
    r_hat: float = np.nan
    detectable_shift: float = np.nan
    detectable_scale: float = np.nan
    tested: int = 0
    space: ParameterSpace = field(kw_only=True)
    model: "pm.Model | None" = field(default=None, kw_only=True)
    caveats: tuple[str, ...] = field(default=(), kw_only=True)
    diagnoses: tuple[Diagnosis, ...] = field(default=(), kw_only=True)
    details: tuple[str, ...] = field(default=(), kw_only=True)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    @property
    def method(self) -> Method:
        """Whether the exact posterior was known, or only the model's log density."""
        return "conditional scores" if self.fit is None else "closed form"

    @property
    def limits(self) -> tuple[str, ...]:
        """What the method, and this use of it, cannot see."""
        return (*self._stated_limits, *(line for line in self.details if line not in self.reasons))

    @property
    def _stated_limits(self) -> tuple[str, ...]:
        if self.model is None:
            return self.caveats
        if self.fit is not None:
            return (words.exactly(getattr(self.fit, "integrated", ())), *self.caveats)
        local = (
            "Judged by conditional scores, as no closed form was found. They show whether the "
            "draws follow the model as written, near where they are, and can miss a funnel's neck "
            "or a distant mode."
        )
        return (local, *self.caveats)

    @property
    def divergences(self) -> int | None:
        """None if the draws came without the sampler's statistics."""
        return self.draws.divergences

    @property
    def unchecked(self) -> tuple[str, ...]:
        """The variables, and the entries of others, that were not compared."""
        variables = [name for name in self.space.variables if name not in self.draws.values]
        entries = [
            self.space.entry_name(name, int(entry))
            for name, absent in self.draws.absent.items()
            for entry in np.flatnonzero(absent)
        ]
        return (*variables, *entries)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The exact mean, sd, median and MAP beside the sampled ones. NaN marks what is unknown.

        An off-diagonal covariance has no exact median, and a mean with no variance has no MCSE.
        The sampled MAP is the draw of highest joint density, polished for up to 100 entries.
        """
        return side_by_side(self.draws, self.space)

    @property
    def taken_as_given(self) -> str:
        """Any approximation that the fit's PyMC model shares with it, which no draws can check."""
        return str(getattr(self.fit, "taken_as_given", ""))

    @property
    def headline(self) -> str:
        """The verdict in one sentence."""
        chains, draws = self.draws.size
        what = f"the {chains} × {draws:,} draws"
        if len(self.draws.values) < len(self.space.variables):
            what += f" of {' and '.join(self.draws.values)}"
        given = self.taken_as_given
        exact = f"the posterior, given {given}" if given else "the exact posterior"
        posterior = "the model's posterior" if self.fit is None else exact
        return {
            "pass": f"PASS: {what} agree with {posterior}.",
            "fail": f"FAIL: {what} do not come from {posterior}.",
            "inconclusive": f"INCONCLUSIVE: {what} cannot show that the sampler is right.",
        }[self.verdict]

    @property
    def explanation(self) -> list[str]:
        """What is wrong and what to try or, for a pass, what could have been seen."""
        shown = self.findings[:_SHOWN]
        prefix = "Also suspect: " if self.verdict == "inconclusive" else ""
        found = [prefix + finding.message for finding in shown]
        if len(self.findings) > _SHOWN:
            found.append(f"There are {counted(len(self.findings) - _SHOWN, 'more finding')}.")
        causes = [each.message for each in self.diagnoses]
        remedies = [each.remedy for each in self.diagnoses[:1]]
        if self.verdict == "fail" and not any(each.is_sure for each in self.diagnoses):
            remedies += dict.fromkeys(finding.advice for finding in shown)
        causes += ["What to try: " + " ".join(remedies)] * bool(remedies)
        reasons = [reason for reason in self.reasons if reason not in self.details]
        if self.verdict == "fail":
            lines = [*found, *causes, *reasons]
        else:
            # Chains that cannot be judged show all manner of faults, which a cause explains.
            lines = [*causes, *reasons, *([] if causes else found)]
        if self.verdict == "pass" and self.tested:
            lines.append(self._power())
        if self.unchecked:
            remedy = worded(python="names=", command="--name OURS=YOURS")
            lines.append(f"Not checked: {listed(self.unchecked)}. Map other names with {remedy}.")
        return [*lines, *self._stated_limits, *([self._scope()] if self.tested else [])]

    def _power(self) -> str:
        if self.detectable_shift > 2 or self.detectable_scale > 1:
            return "In some parameters, this run would have detected only a gross error."
        return (
            f"This run would have detected a mean off by {number(self.detectable_shift, 2)} sd, "
            f"or an sd off by {percent(self.detectable_scale, 2)}, in any one parameter."
        )

    def _scope(self) -> str:
        how = "" if self.unchecked else " jointly"
        if self.tested > PAIR_WINDOW and self.fit is not None:
            how += f", pairs within blocks of {PAIR_WINDOW:,}"
        seen = self.divergences
        return (
            f"Tested {counted(self.tested, 'free parameter')}{how}, at a false-alarm rate of "
            f"{percent(self.false_alarm)}. Least ESS {self.ess:,.0f}, largest R-hat "
            f"{min(self.r_hat, 99):.3f}, "
            + ("divergences not recorded." if seen is None else f"{counted(seen, 'divergence')}.")
        )

    def most_deviant(self, count: int) -> pd.DataFrame:
        """The rows of `table` that findings name, then those whose means are furthest out."""
        table = self.table
        if len(table) <= count:
            return table
        score = ((table["sampled_mean"] - table["exact_mean"]).abs() / table["mcse_mean"]).fillna(0)
        score = score.clip(upper=1e6).to_numpy(copy=True)
        for place, finding in enumerate(self.findings[:count]):
            score[table.index == finding.parameter] += 1e7 * (count - place)
        return table.iloc[np.argsort(-score, kind="stable")[:count]]

    def brief(self, count: int) -> pd.DataFrame:
        """`most_deviant` for a reader: plain headings, and no column that is all unknown."""
        table = self.most_deviant(count).dropna(axis=1, how="all").reset_index()
        return table.rename(columns=lambda name: name.replace("_", " ").replace("map", "MAP"))

    def as_panel(self) -> Panel:
        brief = self.brief(_SHOWN).drop(columns="mcse sd", errors="ignore")
        tables, notes = [brief], []
        if self.fit is not None:
            tables, notes = in_halves(brief), [f"Prior: {self.fit.prior_description}"]
        if len(self.table) > _SHOWN:
            which = f"{_SHOWN} furthest out" if self.fit is not None else f"first {_SHOWN}"
            whole = worded(python=".table", command="the output of --json")
            notes.insert(0, f"The {which} of {len(self.table):,}; all are in {whole}.")
        return Panel(self.headline, tables, notes, lead=self.explanation)


def in_halves(brief: pd.DataFrame) -> list[pd.DataFrame]:
    """`Comparison.brief` as tables that fit a screen: the moments, then the median and the MAP."""
    parts = (brief.filter(regex=f"parameter|{kinds}") for kinds in ("mean|sd", "median|MAP"))
    return [part for part in parts if part.shape[1] > 1]
