//! The parts of a path and a query, with their mistakes as problem documents.

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query};

use super::Problem;

pub(super) type Named<T> = Result<Path<T>, PathRejection>;

pub(super) fn named<T>(path: Named<T>) -> Result<T, Problem> {
    path.map(|Path(names)| names).map_err(|rejection| Problem::invalid(rejection.body_text()))
}

pub(super) fn query<T>(query: Result<Query<T>, QueryRejection>) -> Result<T, Problem> {
    query.map(|Query(options)| options).map_err(|rejection| Problem::invalid(rejection.body_text()))
}
