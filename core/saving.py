"""Labels and arrays as JSON values, and back. Every family saves itself with these."""

import datetime

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, frozen
from conjugacy.core.labels import as_labels, is_named
from conjugacy.core.types import ByLabel, Json, Label


def saved_label(label: Label) -> Json:
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, datetime.date):
        return {"datetime" if isinstance(label, datetime.datetime) else "date": label.isoformat()}
    if not isinstance(label, str | int | float):
        raise ValueError(
            f"The label {label!r} cannot be saved. Use text, numbers or dates, as with astype(str)."
        )
    return label


def restored_label(label: Json) -> Label:
    if isinstance(label, dict) and "date" in label:
        return datetime.date.fromisoformat(label["date"])
    restored: Label = pd.Timestamp(label["datetime"]) if isinstance(label, dict) else label
    return restored


def saved_labels(labels: pd.Index | None) -> Json:
    if labels is None:
        return None
    return [saved_label(label) for label in labels] if is_named(labels) else len(labels)


def restored_labels(stored: Json) -> pd.Index | None:
    if stored is None:
        return None
    if isinstance(stored, int):
        return pd.RangeIndex(stored)
    return as_labels([restored_label(label) for label in stored], "labels")


def saved_numbers(value: ByLabel | None) -> Json:
    if not isinstance(value, dict):
        return value
    return {"labels": [saved_label(label) for label in value], "values": list(value.values())}


def restored_numbers(stored: Json) -> Json:
    if not isinstance(stored, dict):
        return stored
    return dict(zip(map(restored_label, stored["labels"]), stored["values"], strict=True))


def saved_array(values: Array) -> Json:
    """What is not finite is null."""
    finite = np.isfinite(values)
    return (values if finite.all() else np.where(finite, values, np.array(None))).tolist()


def restored_array(stored: Json, *shape: int) -> Array:
    values = frozen(stored)
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(f"an array is not finite with shape {shape}")
    return values
