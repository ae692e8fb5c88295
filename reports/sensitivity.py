"""Whether another prior would have changed the answer."""

from collections.abc import Sequence

from conjugacy.core.display import Panel
from conjugacy.core.results import Result, tables_of
from conjugacy.reports.answer import Answer


def add_sensitivity(
    answer: Answer, sensitivity: Result, shown: Sequence[str], explained: bool = False
) -> None:
    """Give the statistician the table and, if the decision changes, everyone a caution.

    A change is already `explained` where a caution names a group that lacks data.
    """
    (table,) = tables_of(sensitivity[list(shown)])
    table = table.rename(columns={"p_best": "chance best", "expected_loss": "expected loss"})
    if "decision" in sensitivity:
        table["decision"] = sensitivity["decision"].to_numpy()
        if sensitivity["decision_changes"] and not explained:
            answer.cautions.append(
                "This answer changes with the prior, which is what was assumed before the data. "
                "The data alone do not settle it: collect more before you rely on it."
            )
    notes = sensitivity.attrs["notes"].splitlines()
    answer.technical.append(Panel(sensitivity.attrs["title"], [table], notes))
    answer.results["prior_sensitivity"] = sensitivity
