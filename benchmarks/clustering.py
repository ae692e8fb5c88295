"""GaussianMixture beside scikit-learn's mixtures, which get scaled columns."""

import argparse
import warnings
from functools import partial

import clustering_tables
import numpy as np
import pandas as pd
from classifier import few_of_each_class
from sklearn.metrics import adjusted_rand_score, log_loss
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.preprocessing import StandardScaler
from timing import seconds

import conjugacy as cj

fit = partial(cj.GaussianMixture().fit, progress=False)
TRAINING_ROWS, SPLITS = 100, 5


def peers(Z):
    tried = (
        GaussianMixture(size, covariance_type=kind, random_state=0).fit(Z)
        for size in range(1, 10)
        for kind in ("full", "tied", "diag")
    )
    return {
        "best BIC": min(tried, key=lambda peer: peer.bic(Z)),
        "variational": BayesianGaussianMixture(n_components=9, max_iter=500, random_state=0).fit(Z),
    }


def clusters(X, y):
    """The adjusted Rand index against the true classes."""
    Z, ours = StandardScaler().fit_transform(X), fit(X)
    found = {name: adjusted_rand_score(y, peer.predict(Z)) for name, peer in peers(Z).items()}
    sizes = {"classes": y.max() + 1, "clusters": len(ours.classes)}
    return sizes | {"conjugacy": adjusted_rand_score(y, ours.predict(X))} | found


def density(X, y):
    """The lead in held-out log density a row over the best peer, for tables with rows to spare."""
    if len(X) < TRAINING_ROWS + 10:
        return {}
    scores = []
    for seed in range(SPLITS):
        train, test = np.split(np.random.default_rng(seed).permutation(X), [TRAINING_ROWS])
        varying = train.std(axis=0) > 1e-9
        scaler = StandardScaler().fit(train[:, varying])
        train, test = (scaler.transform(rows[:, varying]) for rows in (train, test))
        theirs = [*peers(train).values(), GaussianMixture().fit(train)]
        scores.append([fit(train).log_density(test).mean(), *(peer.score(test) for peer in theirs)])
    ours, *theirs = np.mean(scores, axis=0)
    return {"lead": ours - max(theirs)}


def labels(X, y):
    """Log loss on the unlabelled rows with three labels a class, over that of GaussianClasses."""
    losses = []
    for seed in range(SPLITS):
        known, rest = few_of_each_class(y, 3, seed)
        fits = (
            fit(X, pd.Series(y).iloc[known].reindex(range(len(y)))),
            cj.GaussianClasses().fit(X[known], y[known]),
        )
        losses.append([log_loss(y[rest], each.predict_proba(X[rest])) for each in fits])
    return {"ratio": np.divide(*np.mean(losses, axis=0))}


def speed(rows=300_000, width=16, size=8):
    """The peer is told the number and the covariance, and ours is told both, one or neither."""
    print("| Centres' sd | Options | Time | Peer | Ratio | Log density, less the peer's |")
    for apart in (2.0, 0.5):
        rng = np.random.default_rng(0)
        y, X = rng.integers(size, size=rows), rng.standard_normal((rows, width))
        for k in range(size):
            shape = np.eye(width) + rng.normal(0, 0.5 / width**0.5, (width, width))
            X[y == k] = X[y == k] @ shape + rng.normal(0, apart, width)
        X, peer = StandardScaler().fit_transform(X), GaussianMixture(size, random_state=0)
        for options in ((size, "full"), (size,), ()):
            model = cj.GaussianMixture(*options)
            ours = partial(model.fit, X, progress=False)
            times = seconds(ours, partial(peer.fit, X), rounds=3)
            lead = ours().log_density(X).mean() - peer.score(X)
            figures = (
                f"{times[0]:.2f} s | {times[1]:.2f} s | {times[1] / times[0]:.1f} | {lead:+.4f}"
            )
            print(f"| {apart} | {model} | {figures} |", flush=True)


if __name__ == "__main__":
    measures = {each.__name__: each for each in (clusters, density, labels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=[*measures, "speed"])
    parser.add_argument(
        "tables",
        nargs="?",
        default="seen",
        help="seen, unseen, or a folder of CSV files, class last",
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.measure == "speed":
        speed()
    else:
        found = {
            name: measures[options.measure](
                np.asarray(X, float), np.unique(y, return_inverse=True)[1]
            )
            for name, X, y in clustering_tables.named(options.tables)
        }
        table = pd.DataFrame(found).T.dropna()
        print(pd.concat([table, table.agg(["mean", "median"])]).round(3).to_string())
        if options.measure == "labels":
            print(f"geometric mean {np.exp(np.log(table['ratio']).mean()):.3f}")
