"""Speed and memory beside each peer, in one run. A ratio over 1 is in conjugacy's favour."""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from bayesian_testing.experiments import BinaryDataTest
from conjugate.distributions import Beta
from conjugate.models import binomial_beta
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as QDA
from sklearn.naive_bayes import GaussianNB
from timing import extra_megabytes, seconds

import conjugacy as cj

PEERS = {
    "full": ("QDA", [QDA(solver="eigen"), QDA(solver="svd")]),
    "shared": ("LDA", [LDA(solver="lsqr"), LDA(solver="eigen")]),
    "diagonal": ("GaussianNB", [GaussianNB()]),
}
# For fit and for predict_proba, each timed straight after the peer's, with no pause.
TARGETS = {
    ("full", 32): (7, 12),
    ("shared", 32): (1, 2.5),
    ("diagonal", 32): (1, 10),
    ("full", 4): (None, 8),
    ("full", 256): (3, 3),
}


def row(work, peer, ours, theirs, target=None, unit="ms"):
    scale = 1000 if unit == "ms" else 1
    goal = (
        "" if target is None else f"{target:.2g}: {'met' if theirs / ours >= target else 'MISSED'}"
    )
    sizes = " | ".join(f"{float(f'{scale * x:.3g}'):,g} {unit}" for x in (ours, theirs))
    print(f"| {work} | {peer} | {sizes} | {theirs / ours:.2f} | {goal} |", flush=True)


def large(rows, width, kinds):
    rng = np.random.default_rng(0)
    y = rng.integers(8, size=rows)
    X = rng.standard_normal((rows, width)) @ (
        np.eye(width) + rng.normal(0, 0.3 / width**0.5, (width, width))
    )
    X += rng.normal(0, 0.5, (8, width))[y]
    size, floors = f"{rows:,} × {width}", ""
    for kind in kinds:
        name, peers = PEERS[kind]
        model = cj.GaussianClasses(kind)
        to_fit, to_predict = TARGETS[kind, width]
        # On the first data this loads the compiled loops, which then serve all the others.
        model.fit(X, y).predict_proba(X)
        # Only the fastest solver is timed again.
        peer = peers[seconds(*(partial(peer.fit, X, y) for peer in peers), rounds=1).argmin()]
        fitting = seconds(partial(model.fit, X, y), partial(peer.fit, X, y), rounds=4, pause=0)
        row(f"fit, {kind}, {size}", name, *fitting, to_fit)
        predict = partial(model.fit(X, y).predict_proba, X)
        predicting = seconds(predict, partial(peer.predict_proba, X), rounds=3, pause=0)
        row(f"predict_proba, {kind}, {size}", name, *predicting, to_predict)
        if kind == "full":
            memory = (extra_megabytes(partial(each.fit, X, y)) for each in (model, peer))
            row(f"extra memory in fit, {size}", name, *memory, 4 if width == 32 else None, "MB")
            floors = _floors(X, size, fitting[0], predicting[0])
    return floors


def _floors(X, size, fit, predict):
    """One threaded read of X, and the flops of triangular products at the rate of a large gemm."""
    square, (rows, width) = np.ones((2000, 2000)), X.shape
    read, product = seconds(lambda: X.ravel() @ X.ravel(), lambda: square @ square)
    rate = 2 * len(square) ** 3 / product
    flops = rows * width * (width + 1)
    return (
        f"| {size} | {1000 * read:.1f} ms | {rate / 1e9:.0f} GFLOP/s | {fit / read:.1f} | "
        f"{flops / fit / rate:.0%} | {predict / read:.1f} | {8 * flops / predict / rate:.0%} |"
    )


def small():
    X, y = load_iris(return_X_y=True)
    times = seconds(
        lambda: cj.GaussianClasses().fit(X, y).predict(X),
        lambda: QDA().fit(X, y).predict(X),
        repeats=50,
    )
    row("fit and predict on iris", "QDA", *times, 1)

    successes, trials = [80, 80, 66], [1500, 1200, 1000]

    def by_sampling():
        test = BinaryDataTest()
        for name, won, tried in zip("ABC", successes, trials, strict=True):
            test.add_variant_data_agg(name, tried, won)
        return test.evaluate()

    model = cj.BetaBernoulli(0.5, 0.5)
    times = seconds(
        lambda: cj.rank_groups(model.fit(successes=successes, trials=trials)),
        by_sampling,
        repeats=30,
    )
    row("fit and rank_groups, three groups", "bayesian-testing", *times, 2)

    n = np.random.default_rng(0).integers(1, 1000, 1_000_000)
    x = np.random.default_rng(1).binomial(n, 0.1)
    times = seconds(
        lambda: cj.estimate(cj.BetaBernoulli().fit(successes=x, trials=n), "mean"),
        lambda: binomial_beta(n=n, x=x, prior=Beta(1, 1)).dist.mean(),
        rounds=9,
    )
    row("fit and mean, a million groups", "conjugate-models", *times, 0.5)


def whole_process():
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "arms.csv").write_text(
            "arm,won,tried\nA,80,1500\nB,80,1200\nC,66,1000\n"
        )
        command = [Path(sys.executable).with_name("conjugacy"), "rates", path, "--by", "arm"]
        commands = (
            [*command, "--successes", "won", "--trials", "tried"],
            [sys.executable, "-c", "import pymc, arviz"],
        )
        runs = (partial(subprocess.run, each, check=True, capture_output=True) for each in commands)
        row(
            "`conjugacy rates`, whole process",
            "importing PyMC and ArviZ",
            *seconds(*runs, rounds=3),
            1,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets-only", action="store_true", help="skip 4 and 256 features")
    options = parser.parse_args()
    print("| Work | Peer | conjugacy | Peer | Ratio | Target |\n|---|---|---|---|---|---|")
    floors = [large(1_000_000, 32, PEERS)]
    small()
    whole_process()
    if not options.targets_only:
        floors += [large(rows, width, ["full"]) for rows, width in ((1_000_000, 4), (200_000, 256))]
    print(
        "\n| Data | One read | Matrix product | Fit, in reads | of that rate | Predict, in reads "
        "| of that rate |"
    )
    print("|---|---|---|---|---|---|---|", *floors, sep="\n")
