"""What a family registers: how it is saved, its command and its examples."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from conjugacy.core.types import Column, Json
from conjugacy.models.base import Fitted
from conjugacy.models.command import Command
from conjugacy.models.grouped import GroupedFit, GroupedModel


@dataclass(frozen=True)
class Example:
    """A small case of a family: `model.fit(*data)`, with one value per row in each argument.

    `wrong_model` has a prior that differs enough for the verdict to tell. It is None in a family
    that has no verdict.
    """

    model: object
    wrong_model: object
    data: tuple[Column, ...]


@dataclass(frozen=True)
class Family:
    """A family's registration: with it, its fits are saved, have a command and are tested.

    `save` gives the JSON values "prior" and "statistics", and `restore` takes those two.
    """

    name: str
    fit_type: type[Fitted] | tuple[type[Fitted], ...]
    save: Callable[[Any], dict[str, Json]]
    restore: Callable[[Json, Json], Fitted]
    examples: Callable[[], Mapping[str, Example]]
    command: Command | None = None

    @classmethod
    def by_group(
        cls,
        name: str,
        model: type[GroupedModel[Any]],
        examples: Callable[[], Mapping[str, Example]],
        command: Command | None,
    ) -> Self:
        """That of a family whose model and sums save themselves."""

        def restore(prior: Json, statistics: Json) -> Fitted:
            sums = model.sums_type.restored(statistics)
            fit: Fitted = model.restored(prior).from_statistics(sums)
            return fit

        def save(fit: GroupedFit[Any, Any]) -> dict[str, Json]:
            return {"prior": fit.model.saved(), "statistics": fit.statistics.whole().saved()}

        return cls(name, model.fit_type, save, restore, examples, command)
