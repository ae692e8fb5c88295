"""Files of draws: netCDF, and CSV as Stan writes it."""

import math
import re
from collections.abc import Sequence
from io import StringIO
from pathlib import Path

import pandas as pd
import xarray as xr

from conjugacy.core.errors import warn
from conjugacy.core.wording import counted, listed
from conjugacy.inference.mcmc.draw_names import is_parameter

_END_OF_WARM_UP = "# Adaptation terminated"
_EMPTY_ROW = re.compile(r"^[,;\t|][,;\t| ]*$\n?", re.M)
_KEPT_STATISTICS = ("divergent__", "chain__", "iter__")


def is_csv(path: Path) -> bool:
    """By its name, or by the comment or header that Stan puts first."""
    if not path.is_file():
        raise ValueError(f"{path}: there is no such file. Check the path of the draws.")
    with path.open("rb") as file:
        return path.suffix.lower() == ".csv" or file.read(4).startswith((b"#", b"lp__"))


def read_netcdf(path: Path) -> xr.DataTree:
    """Version 3 or 4."""
    try:
        with path.open("rb") as file:
            has_groups = file.read(3) != b"CDF"
        if has_groups:
            with xr.open_datatree(path) as tree:
                return tree.load()
        return xr.DataTree(xr.load_dataset(path, engine="scipy"))
    except (OSError, ValueError, TypeError, IndexError):
        raise ValueError(
            f"{path}: this is not a readable netCDF file. Save draws with draws.to_netcdf(path)."
        ) from None


def read_chains(paths: Sequence[Path]) -> pd.DataFrame:
    """A row for each draw after the warm-up. Of several files, each is a chain."""
    frames = [_read_csv(path) for path in paths]
    for path, frame in zip(paths, frames, strict=True):
        if odd := list(frame.columns.symmetric_difference(frames[0].columns)):
            raise ValueError(
                f"{path} and {paths[0]} differ in the columns {listed(odd)}. "
                "Give the chains of one run."
            )
    if len(frames) == 1:
        return frames[0]
    chains = pd.concat(frames, keys=range(len(frames)), names=["chain", None])
    return chains.drop(columns="chain", errors="ignore").reset_index("chain").reset_index(drop=True)


def _read_csv(path: Path) -> pd.DataFrame:
    if not is_csv(path):
        raise ValueError(f"{path}: several files must each be a chain in CSV. Give netCDF alone.")
    try:
        text, empty = _EMPTY_ROW.subn("", path.read_text("utf-8-sig"))
        frame = pd.read_csv(
            StringIO(text), sep=_delimiter(text), comment="#", skipinitialspace=True
        ).rename(columns=str.strip)
    except ValueError as error:
        raise ValueError(
            f"{path}: this is not a readable CSV file ({str(error).strip()}). Give a header of "
            "names, and then a row for each draw."
        ) from None
    frame = frame.iloc[_rows_before_draws(text) :]
    if not text.endswith("\n") and frame.iloc[-1:, -1].isna().any():
        # A run that was stopped leaves its last row unfinished.
        frame = frame.iloc[:-1]
    if frame.empty:
        raise ValueError(f"{path}: there are no draws after the warm-up. Let the sampler finish.")
    if empty:
        warn(f"{path}: left out {counted(empty, 'empty row')}. If those are lost draws, write nan.")
    kept = [name for name in frame if is_parameter(name) or name in _KEPT_STATISTICS]
    return frame[kept].reset_index(drop=True)


def _delimiter(text: str) -> str:
    """The commonest in the header, apart from those in names such as m[0,1]."""
    header = re.search(r"^[^#\n].*", text, re.M)
    bare = re.sub(r'"[^"]*"|\[[^]]*]', "", header[0] if header else "")
    return max(",;\t|", key=bare.count)


def _rows_before_draws(text: str) -> int:
    """Those of a saved warm-up, or the mean that heads a variational sample."""
    before, adapted, _ = text.partition(_END_OF_WARM_UP)
    if adapted:
        return max(len(re.findall(r"^[^#\n]", before, re.M)) - 1, 0)
    settings = dict(re.findall(r"^#\s*(\w+)\s*=\s*(\w+)", text, re.M))
    if settings.get("method") == "variational":
        return 1
    if settings.get("save_warmup") not in ("1", "true") or "fixed_param" in settings.values():
        return 0
    warm_up = settings.get("num_warmup", settings.get("warmup", 0))
    return math.ceil(int(warm_up) / int(settings.get("thin", 1)))
