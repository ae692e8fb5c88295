"""Fits as versioned JSON. docs/saved-fits.md describes the format."""

import hashlib
import json
from pathlib import Path
from typing import Any

from conjugacy.core.files import replacing, writable_fit
from conjugacy.core.types import FilePath, Json
from conjugacy.models import FAMILIES, family_of
from conjugacy.models.base import Fitted, require_fit

FORMAT, VERSION = "conjugacy-fit", 2


def save(fit: Fitted, path: FilePath) -> None:
    """Write the prior and the statistics as JSON. An existing file is replaced atomically.

    >>> import conjugacy as cj
    >>> cj.save(cj.BetaBernoulli().fit([1, 0, 1]), "fit.json")
    """
    require_fit(fit, Fitted)
    if (family := family_of(fit)) is None:
        raise ValueError(
            f"Only the built-in families, and those given to extending.register, can be saved; "
            f"got {type(fit).__name__}."
        )
    if fit.is_derived:
        raise ValueError(
            "This fallback would load without its wider intervals. Save the fit that it came "
            "from, and call fallback() after loading that."
        )
    content = {"format": FORMAT, "version": VERSION, "family": family.name}
    content |= {"columns": dict(fit.columns), **family.save(fit)}
    checksum = _checksum(json.dumps(content, allow_nan=False))
    lines = (
        f" {json.dumps(k)}: {json.dumps(v)}" for k, v in (content | {"sha256": checksum}).items()
    )
    with replacing(writable_fit(path)) as scratch:
        scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def load(path: FilePath) -> Any:
    """Read a saved fit. It predicts exactly as it did, and `update` takes more data.

    >>> import conjugacy as cj
    >>> cj.save(cj.BetaBernoulli().fit([1, 0, 1]), "fit.json")
    >>> print(cj.load("fit.json").update([1]).posterior)
    Beta(4, 2)
    """
    content = _checked_content(path)
    known = {family.name: family for family in FAMILIES}
    if isinstance(name := content.get("family"), str) and name not in known:
        raise ValueError(
            f"{path}: the family {name!r} is unknown. Import the module that registers it, or "
            "upgrade conjugacy."
        )
    try:
        fit = known[content["family"]].restore(content["prior"], content["statistics"])
        # Version 1 differs only in having no columns.
        return fit.with_columns(**(content["columns"] if content["version"] != 1 else {}))
    except KeyError as error:
        raise _damaged(path, f"{error} is missing or unknown") from None
    except (TypeError, ValueError, IndexError) as error:
        raise _damaged(path, str(error)) from None


def _checked_content(path: FilePath) -> dict[str, Json]:
    """That of a whole file, in a version that this release reads."""
    if not Path(path).is_file():
        raise ValueError(f"{path}: there is no such file. Check the path of the saved fit.")
    try:
        raw = Path(path).read_bytes()
        content = json.loads(raw)
    except (ValueError, RecursionError):
        raise _damaged(path, "it is not whole, valid JSON") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path}: this is not a saved fit. Give a file from save() or --save.")
    if isinstance(version := content.get("version"), int) and version > VERSION:
        raise ValueError(
            f"{path}: the fit has format version {version}, which is newer than this release "
            f"reads ({VERSION}). Upgrade conjugacy."
        )
    if version not in range(1, VERSION + 1) or content.get("sha256") != _checksum(raw):
        raise _damaged(path, "its content does not match its checksum")
    return content


def _damaged(path: FilePath, cause: str) -> ValueError:
    return ValueError(
        f"{path}: the saved fit is damaged ({cause}). Restore it, or fit and save again."
    )


def _checksum(text: str | bytes) -> str:
    """Of the values alone, so that a tool may reformat the file."""
    content = json.loads(text, parse_int=float)
    content.pop("sha256", None)
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
