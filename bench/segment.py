"""Times `masthead segment kmeans` beside scikit-learn and faiss on simulated users, and compares their objectives.

    pip install faiss-cpu numpy pyarrow scikit-learn scipy
    python bench/segment.py target/release/masthead

Masthead is timed as a whole command: it reads Parquet, fits, and writes the model and the assignments. The peers are
timed from a matrix in memory to a label for each user. Every objective is computed here, from the labels alone.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from timing import execute

FEATURES = 1_000
SEGMENTS = 20
# More groups than segments, of unequal sizes, so that no fit is perfect and a better search shows.
GROUPS = 30
DRAWS_A_USER = 24
GROUP_ROWS = 1 << 17
LAYOUTS = ["set", "wide"]


def generate(folder: Path, users: int, seed: int) -> None:
    """Users draw half of their habits from their group's tastes and half from everyone's."""
    import numpy as np
    import pyarrow as pa
    from pyarrow import parquet
    from scipy import sparse

    rng = np.random.default_rng(seed)
    group = rng.choice(GROUPS, users, p=rng.dirichlet(np.full(GROUPS, 3.0)))
    rows = np.repeat(np.arange(users), rng.poisson(DRAWS_A_USER, users))
    columns = np.empty_like(rows)
    common = rng.dirichlet(np.full(FEATURES, 2.0))
    for index in range(GROUPS):
        draws = np.flatnonzero(group[rows] == index)
        columns[draws] = rng.choice(FEATURES, len(draws), p=(common + rng.dirichlet(np.full(FEATURES, 0.03))) / 2)
    matrix = sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), shape=(users, FEATURES))
    matrix.data[:] = 1
    sparse.save_npz(folder / "users.npz", matrix, compressed=False)

    ids, names = pa.array([f"u{user}" for user in range(users)]), [f"h{column}" for column in range(FEATURES)]
    habits = pa.ListArray.from_arrays(matrix.indptr, pa.array(names).take(matrix.indices))
    parquet.write_table(pa.table({"id": ids, "habits": habits}), folder / "set.parquet", row_group_size=GROUP_ROWS)
    flags = dict(zip(names, matrix.astype(np.int8).T.tocsr().toarray(), strict=True))
    parquet.write_table(pa.table({"id": ids, **flags}), folder / "wide.parquet", row_group_size=GROUP_ROWS)


def scikit_learn(matrix: Any, seed: int) -> Callable[[], Any]:
    from sklearn.cluster import KMeans

    return lambda: KMeans(SEGMENTS, random_state=seed).fit(matrix).labels_


def faiss(matrix: Any, seed: int, segments: int = SEGMENTS, **options: int) -> Callable[[], Any]:
    from faiss import Kmeans

    dense = matrix.toarray()

    def work() -> Any:
        kmeans = Kmeans(FEATURES, segments, seed=seed, **options)
        kmeans.train(dense)
        return kmeans.assign(dense)[1]

    return work


# Each prepares its input and returns the work. By default faiss trains on 256 users a segment.
PEERS: dict[str, Callable[[Any, int], Callable[[], Any]]] = {
    "scikit-learn": scikit_learn,
    "faiss, default sample": faiss,
    "faiss, all users": lambda matrix, seed: faiss(matrix, seed, max_points_per_centroid=matrix.shape[0]),
}


def objective(matrix: Any, labels: Any) -> float:
    """The sum of squared distances from the means of the segments."""
    import numpy as np
    from scipy import sparse

    members = sparse.csr_matrix((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    sums = (members @ matrix).toarray()
    return float(matrix.nnz - ((sums**2).sum(axis=1) / np.maximum(np.bincount(labels), 1)).sum())


def run_job(name: str, folder: Path, seed: int, users: int) -> None:
    """Jobs are processes of their own, so that the one which starts Masthead stays small."""
    from pyarrow import parquet
    from scipy import sparse

    if name == "generate":
        return generate(folder, users, seed)
    matrix = sparse.load_npz(folder / "users.npz")
    if name == "score":
        return print(objective(matrix, parquet.read_table(folder / "assignments.parquet")["segment"].to_numpy()))
    work = PEERS[name](matrix, seed)
    start = time.perf_counter()
    labels = work()
    print(time.perf_counter() - start, objective(matrix, labels))


def measure(command: list[object]) -> tuple[str, float, float]:
    """The output, the seconds and the peak in MiB."""
    output, timing = execute([str(word) for word in command])
    return output.decode(), timing.seconds, timing.mebibytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("masthead", help="the release binary")
    parser.add_argument("--users", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="each makes other users")
    options = parser.parse_args()

    def job(name: str, folder: Path, seed: int) -> tuple[str, float, float]:
        return measure([sys.executable, __file__, "--job", name, folder, seed, options.users])

    def report(seed: int, tool: str, seconds: float, peak: float, squares: str) -> None:
        print(f"| {seed} | {tool} | {seconds:.2f} | {peak:.0f} | {float(squares):,.0f} |", flush=True)

    print("| Seed | Tool | Seconds | Peak MiB | Objective |\n|---|---|---|---|---|")
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            job("generate", folder, seed)
            for layout in LAYOUTS:
                command = [options.masthead, "segment", "kmeans", "--segments", SEGMENTS, "--seed", seed]
                # The peers use every feature, so Masthead does too.
                command += ["--users", folder / f"{layout}.parquet", "--min-support", 0, "--out", folder / "model"]
                _, seconds, peak = measure([*command, "--assignments", folder / "assignments.parquet"])
                report(seed, f"Masthead, {layout}", seconds, peak, job("score", folder, seed)[0])
            for peer in PEERS:
                output, _, peak = job(peer, folder, seed)
                work, squares = output.split()
                report(seed, peer, float(work), peak, squares)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--job"]:
        run_job(sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]), int(sys.argv[5]))
    else:
        main()
