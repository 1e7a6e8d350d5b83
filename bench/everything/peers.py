"""Other tools' ways to do each job. Each prepares its input untimed, in the case's folder, and returns the work."""

from functools import partial
from pathlib import Path
from typing import Any

import evaluate
import movielens
import replay
import segment

from everything import inputs
from everything.jobs import Case, Peer, Work, call

CALLS = 200
SEGMENTS = segment.SEGMENTS


def polars_ips(_: Case, log: str) -> Work:
    return evaluate.polars_ips(Path(log), with_interval=True)


def polars_summary(_: Case) -> Work:
    import polars as pl

    counts = pl.all().null_count().name.suffix("?"), pl.all().n_unique()
    return lambda: pl.read_csv("log.csv", try_parse_dates=True).select(*counts)


def polars_means(_: Case) -> Work:
    import polars as pl

    return lambda: pl.scan_csv("train.csv").group_by("item").agg(pl.mean("response")).sink_parquet("out/model")


def polars_factors(case: Case, files: bool) -> Work:
    import numpy as np
    import polars as pl

    users, items = (np.random.default_rng(case.seed).random((case.size // 10, 16), np.float32) for _ in range(2))

    def score(rows: Any) -> Any:
        scores = np.einsum("ij,ij->i", users[rows["user"].to_numpy()], items[rows["item"].to_numpy()])
        return rows.with_columns(prediction=scores)

    if files:
        return lambda: score(pl.read_csv("test.csv")).write_csv("out/rows.csv")
    return partial(score, pl.read_csv("test.csv"))


def polars_copy(_: Case, name: str) -> Work:
    import polars as pl

    rows = pl.read_parquet("log.parquet")
    if name.endswith("parquet"):
        return lambda: rows.write_parquet(name)
    rows = rows.with_columns(pl.col(pl.List(pl.String)).list.join("|"))
    return lambda: rows.write_csv(name)


def vowpal_wabbit(_: Case, log: str, flags: str) -> Work:
    return replay.vowpal_wabbit(Path(log), *flags.split())


def vowpal_wabbit_calls(case: Case, learn: bool) -> Work:
    from vowpalwabbit import Workspace

    bandit = Workspace(f"--cb_explore {case.size} --quiet")

    def serve(number: int) -> None:
        features = "|U age:{age} {gender} {region}".format(**inputs.reader(number)["features"])
        chances = bandit.predict(features)
        if learn:
            bandit.learn(f"{chances.index(max(chances)) + 1}:{-(number % 10 == 0)}:{max(chances)} {features}")

    return [partial(serve, number) for number in range(CALLS)]


def mabwiser_replay(_: Case) -> Work:
    return replay.mabwiser(Path("log.csv"))


def design(name: str) -> tuple[Any, Any, Any]:
    """A table of observations, with the one-hot features of each row's user and item."""
    import pandas as pd

    rows, users, items = (pd.read_csv(f"{table}.csv") for table in (name, "users", "items"))
    of_users, of_items = pd.get_dummies(users.drop(columns="id")), pd.get_dummies(items["genres"])
    return rows, of_users.to_numpy("float32")[rows["user"]], of_items.to_numpy("float32")[rows["item"]]


def bilinear(_: Case, name: str) -> Work:
    """Each user term, alone and with each genre, and an effect for each item."""
    import numpy as np
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression, Ridge

    rows, users, items = design(name)
    users = sparse.csr_matrix(users)
    effects = sparse.csr_matrix((np.ones(len(rows)), (np.arange(len(rows)), rows["item"])))
    terms = sparse.hstack([users, effects, *(users.multiply(genre[:, None]) for genre in items.T)], "csr")
    terms.eliminate_zeros()
    model = LogisticRegression(max_iter=1_000) if name == "clicks" else Ridge()
    return lambda: model.fit(terms, rows["response"])


def lightgbm(_: Case, predict: bool) -> Work:
    import lightgbm
    import numpy as np

    rows, *sides = design("clicks")
    terms, settings = np.hstack(sides), {"objective": "binary", "max_depth": 5, "verbose": -1}

    def fit() -> Any:
        return lightgbm.train(settings, lightgbm.Dataset(terms, rows["response"]), 200)

    return partial(fit().predict, terms) if predict else fit


def mabwiser_fit(_: Case) -> Work:
    from mabwiser.mab import MAB, LearningPolicy

    rows, users, _items = design("clicks")
    bandit = MAB(rows["item"].unique().tolist(), LearningPolicy.LinUCB())
    return lambda: bandit.fit(rows["item"], rows["response"], users)


def responses(name: str) -> Any:
    import pandas as pd
    from scipy import sparse

    rows = pd.read_csv(f"{name}.csv").query("response > 0")
    return sparse.csr_matrix((rows["response"].astype(float), (rows["user"], rows["item"])))


def neighbours(_: Case, name: str, of_users: bool) -> Work:
    import warnings

    from implicit.nearest_neighbours import CosineRecommender

    warnings.simplefilter("ignore")
    matrix = responses(name).T.tocsr() if of_users else responses(name)
    return lambda: CosineRecommender(K=200).fit(matrix, show_progress=False)


def plsi(case: Case) -> Work:
    """NMF under the Kullback-Leibler divergence has PLSI's objective."""
    from sklearn.decomposition import NMF

    model = NMF(16, init="random", solver="mu", beta_loss="kullback-leibler", random_state=case.seed)
    return partial(model.fit, responses("clicks"))


def myfm(_: Case) -> Work:
    return movielens.myfm_steps(Path())[0]


def tastes(case: Case) -> Work:
    from sklearn.cluster import KMeans

    fit: Any = bilinear(case, "clicks")
    rows, users, _ = design("clicks")
    users = users[~rows["user"].duplicated()]

    def work() -> None:
        slopes = fit().coef_[0, -inputs.GENRES * users.shape[1] :].reshape(inputs.GENRES, -1)
        KMeans(SEGMENTS, random_state=case.seed).fit(users @ slopes.T)

    return work


def tree(_: Case) -> Work:
    from sklearn.tree import DecisionTreeRegressor

    rows, users, items = design("clicks")
    clicks = items * rows[["response"]].to_numpy()
    return lambda: DecisionTreeRegressor(max_leaf_nodes=SEGMENTS).fit(users, clicks)


def faiss(case: Case, segments: int) -> Work:
    from scipy import sparse

    return segment.faiss(sparse.load_npz("users.npz"), case.seed, segments, min_points_per_centroid=1)


def nearest(_: Case) -> Work:
    from scipy import sparse

    users = sparse.load_npz("users.npz")
    centres = users[:SEGMENTS].toarray().T.copy()
    return lambda: ((centres**2).sum(axis=0) - 2 * (users @ centres)).argmin(axis=1)


def highs(case: Case) -> Work:
    from scipy.optimize import linprog

    value, *constraints = inputs.program(case).matrices()
    return lambda: linprog(-value, *constraints, method="highs-ipm")


def peer(name: str, *work: Any) -> Peer:
    return Peer(name, call(*work))


IPS_CSV, IPS_PARQUET = (peer("Polars, the same estimate", polars_ips, log) for log in ("log.csv", "log.parquet"))
SUMMARY = peer("*Polars, counting each column's values*", polars_summary)
BANDIT = peer("Vowpal Wabbit, `--cb_explore`", vowpal_wabbit, "fixed.vw", f"--cb_explore {replay.ITEMS}")
LINUCB_REPLAY = peer("MABWiser's LinUCB", mabwiser_replay)
MEANS = peer("Polars, each item's mean, from the file", polars_means)
LOGISTIC = peer("*scikit-learn's logistic regression, one penalty*", bilinear, "clicks")
RIDGE = peer("*scikit-learn's ridge regression, one penalty*", bilinear, "train")
BOOSTING = peer("LightGBM, 200 trees of depth 5, no words", lightgbm, False)
BOOSTED_SCORES = peer("LightGBM, 200 trees of depth 5, from a matrix", lightgbm, True)
LINUCB = peer("MABWiser's LinUCB, untuned", mabwiser_fit)
ITEM_NEIGHBOURS = peer("implicit, 200 items by cosine, untuned", neighbours, "train", False)
NEIGHBOURS_ALONE = Peer("*implicit, the 200 neighbours alone*", ITEM_NEIGHBOURS.measure)
USER_NEIGHBOURS = peer("implicit, 200 users by cosine, untuned", neighbours, "train", True)
CLICK_NEIGHBOURS = peer("implicit, 200 users by cosine, untuned", neighbours, "clicks", True)
PLSI = peer("scikit-learn's NMF", plsi)
MYFM = peer("myFM, rank 5, 200 sweeps, no words", myfm)
FACTORS = peer("*Polars and NumPy, dot products from file to file*", polars_factors, True)
DOT_PRODUCTS = peer("*NumPy, dot products*", polars_factors, False)
ONLINE_FACTORS = peer("Vowpal Wabbit, `--lrq`", vowpal_wabbit, "test.vw", "--lrq UI15 -p out/rows")
ONLINE_SLOPES = peer("Vowpal Wabbit, `-q`", vowpal_wabbit, "later.vw", "-q UI -p out/rows")
TASTES = peer("scikit-learn's logistic regression and k-means", tastes)
TREE = peer("scikit-learn's tree, on clicks by genre", tree)
KMEANS = peer("faiss, on its default sample", faiss, SEGMENTS)
SMALL_CLUSTERS = peer("faiss, 96 clusters, not merged", faiss, 96)
NEAREST = peer("*SciPy, the nearest centres of a sparse matrix*", nearest)
HIGHS = peer("HiGHS, interior point", highs)
PARQUET, CSV = (
    peer("*Polars, writing the rows from memory*", polars_copy, f"out/log.{to}") for to in ("parquet", "csv")
)
CHOOSING = peer("Vowpal Wabbit's `predict`, one slot", vowpal_wabbit_calls, False)
LEARNING = peer("Vowpal Wabbit's `predict` and `learn`, one slot", vowpal_wabbit_calls, True)
