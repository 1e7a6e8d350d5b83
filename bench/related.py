#!/usr/bin/env python3
"""The graphical lasso beside scikit-learn's, on random sparse models.

cargo build --release -p masthead-models --example precision
bench/related.py target/release/examples/precision
"""

from __future__ import annotations

import json
import subprocess
import sys
import time

import numpy as np
from sklearn.covariance import graphical_lasso
from sklearn.datasets import make_sparse_spd_matrix


def compare(binary: str, size: int, seed: int) -> tuple[float, float, float]:
    """The largest difference between the two precision matrices, and the seconds that each took."""
    random = np.random.default_rng(seed)
    truth = make_sparse_spd_matrix(size, alpha=1 - 2 / size, largest_coef=0.5, random_state=seed)
    sample = np.corrcoef(random.multivariate_normal(np.zeros(size), np.linalg.inv(truth), 10 * size).T)
    penalty = random.uniform(1.5, 4) / np.sqrt(10 * size)
    rows = "\n".join(" ".join(map(str, row)) for row in np.atleast_2d(sample).tolist())
    ours = json.loads(subprocess.check_output([binary, str(penalty)], input=rows, text=True))
    started = time.perf_counter()
    _, theirs = graphical_lasso(sample, penalty, tol=1e-8, enet_tol=1e-12, max_iter=1000)
    return float(np.abs(theirs - ours["precision"]).max()), ours["seconds"], time.perf_counter() - started


if __name__ == "__main__":
    for size, count in [(5, 50), (40, 20), (200, 3)]:
        runs = np.array([compare(sys.argv[1], size, seed) for seed in range(count)])
        ours, theirs = np.median(runs[:, 1:], axis=0)
        print(f"{count} of {size} items: within {runs[:, 0].max():.1e}; {ours:.5f} s against {theirs:.5f} s")
