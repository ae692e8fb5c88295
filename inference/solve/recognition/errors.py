"""Why a model was not solved."""

from collections.abc import Iterable

from conjugacy.core.wording import listed


class NoClosedFormError(ValueError):
    """The posterior is not one that `solve` knows. `variables` are those in the way."""

    def __init__(self, variables: Iterable[str], reason: str) -> None:
        self.variables, self.reason = tuple(variables), reason
        self.remedy = "compare(draws, model) can still judge draws of a model that has none."
        super().__init__(self.variables, reason)

    def __str__(self) -> str:
        subject = listed(self.variables) or "the model"
        return f"No closed form was found for {subject}: {self.reason}. {self.remedy}"


class ImproperError(NoClosedFormError):
    """The density has no finite mass."""

    def __init__(self, variables: Iterable[str], reason: str = "") -> None:
        super().__init__(
            variables, reason or "the posterior is improper. Give a proper prior, or more data"
        )
