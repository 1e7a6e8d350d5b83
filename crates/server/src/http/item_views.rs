//! `GET /v1/modules/{module}/items/{id}`, and its `…/related`, `…/showing` and `…/course`

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::Response;
use masthead_engine::keys::{ItemKey, ModuleKey};
use masthead_engine::rank::Kinship;
use masthead_engine::{Ranker, Time, limits};
use serde::{Deserialize, Serialize};

use super::caller::{Caller, require};
use super::extract::{Named, named, query};
use super::modules::{find, no_item};
use super::teaser::Teaser;
use super::{Problem, body};
use crate::Service;
use crate::access::Right;

const USUAL_COUNT: usize = 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    count: Option<usize>,
}

#[derive(Serialize)]
struct Related<'a> {
    #[serde(flatten)]
    teaser: Teaser<'a>,
    #[serde(flatten)]
    kinship: Kinship,
}

/// An id may hold slashes, so the router leaves the last part of the path to this.
pub(super) async fn view(
    State(service): State<Arc<Service>>,
    names: Named<(String, String)>,
    options: Result<Query<Options>, QueryRejection>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let (module, rest) = named(names)?;
    let Some((id, view @ ("related" | "showing" | "course"))) = rest.rsplit_once('/') else {
        require(&service, &headers, Right::Read)?;
        let found = find(&service, &module)?.listings.get(&ItemKey::of(&rest)).map(|listing| body::json(&listing.item));
        return found.ok_or_else(|| no_item(&module, &rest));
    };
    let is_related = view == "related";
    if !(is_related && Caller::of(&service, &headers).is_ok_and(|caller| caller.may_use(&service, &module))) {
        require(&service, &headers, Right::Read)?;
    }
    let count = query(options)?.count.unwrap_or(USUAL_COUNT);
    if !(1..=limits::SLOTS).contains(&count) {
        return Err(Problem::invalid(format!("must be from 1 to {}", limits::SLOTS)).at("count"));
    }
    find(&service, &module)?;
    let keys = (ModuleKey::of(&module), ItemKey::of(id));
    if view == "course" {
        let course = service.with_state(move |_, state| state.course(keys.0, keys.1)).await;
        return course.map(|points| body::json(&points)).ok_or_else(|| no_item(&module, id));
    }
    let answer = move |ranker: &Ranker, now| match is_related {
        true => related(ranker, keys, count, now),
        false => Some(body::json(&ranker.showing(keys.0, keys.1, now)?)),
    };
    service.with_ranker(answer).await.ok_or_else(|| no_item(&module, id))
}

fn related(ranker: &Ranker, (module, to): (ModuleKey, ItemKey), count: usize, now: Time) -> Option<Response> {
    let tell = |(item, kinship)| Related { teaser: Teaser::of(item), kinship };
    let items: Vec<_> = ranker.related(module, to, now)?.into_iter().take(count).map(tell).collect();
    Some(body::json(&serde_json::json!({"items": items})))
}
