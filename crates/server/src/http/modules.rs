//! `/v1/modules`: items and reports.

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::Response;
use masthead_engine::catalog::{Edit, ItemsChange, Module};
use masthead_engine::item::ItemPatch;
use masthead_engine::keys::{ItemKey, ModuleKey};
use masthead_engine::limits::{ITEMS_AN_UPLOAD, LIVE_ITEMS};
use masthead_engine::record::Control;
use masthead_engine::supply::Identity;
use masthead_engine::{Ranker, limits};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::json;

use super::caller::require;
use super::extract::{Named, named, query};
use super::{Problem, body};
use crate::Service;
use crate::access::Right;

pub(super) async fn list(State(service): State<Arc<Service>>, headers: HeaderMap) -> Result<Response, Problem> {
    require(&service, &headers, Right::Read)?;
    let mut ids: Vec<_> =
        service.ranker.load().basis().catalog.modules().map(|(_, module)| module.id.clone()).collect();
    ids.sort_unstable();
    Ok(body::json(&ids.iter().map(|id| json!({"id": id})).collect::<Vec<_>>()))
}

pub(super) async fn items(
    State(service): State<Arc<Service>>,
    module: Named<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    require(&service, &headers, Right::Read)?;
    let module = find(&service, &named(module)?)?;
    Ok(service.off_the_runtime(move |_| body::json(&module.items().collect::<Vec<_>>())).await)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct UploadOptions {
    source: Option<String>,
}

/// It is refused as soon as it has too many items, each of which takes far more memory than its text.
struct Upload(Vec<ItemPatch>);

impl<'de> Deserialize<'de> for Upload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Upload, D::Error> {
        deserializer.deserialize_seq(Upload(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Upload {
    type Value = Upload;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Upload, A::Error> {
        while let Some(item) = list.next_element()? {
            if self.0.len() == ITEMS_AN_UPLOAD {
                let reason = format!("the limit is {ITEMS_AN_UPLOAD} items an upload, and {LIVE_ITEMS} live ones");
                return Err(A::Error::custom(reason));
            }
            self.0.push(item);
        }
        Ok(self)
    }
}

/// POST merges, and PUT replaces the pool or, with a `source`, that source's part of it.
pub(super) async fn upload(
    State(service): State<Arc<Service>>,
    module: Named<String>,
    options: Result<Query<UploadOptions>, QueryRejection>,
    request: Request,
) -> Result<Response, Problem> {
    let replace = request.method() == Method::PUT;
    let allowed =
        require(&service, request.headers(), Right::Edit).and_then(|()| Ok((named(module)?, query(options)?)));
    let ((module, options), bytes) = body::read(request.into_body(), body::ITEMS, allowed).await?;
    // The body keeps its room until the items are stored.
    let (parsed, _body) = service.off_the_runtime(move |_| (body::parse(&bytes), bytes)).await;
    let Upload(items) = parsed?;
    let accepted = items.len();
    match options.source {
        Some(_) if !replace => return Err(Problem::invalid("lists all its items, so send them by PUT").at("source")),
        Some(source) => {
            limits::check_id(&source).map_err(|reason| Problem::invalid(reason).at("source"))?;
            service.supply(module, (source, Identity::Id), items, |_| true).await?;
        }
        None => service.upload(module, items, replace).await?,
    }
    Ok(body::json(&json!({"accepted": accepted})))
}

pub(super) async fn remove(
    State(service): State<Arc<Service>>,
    names: Named<(String, String)>,
    headers: HeaderMap,
) -> Result<StatusCode, Problem> {
    require(&service, &headers, Right::Edit)?;
    let (module, id) = named(names)?;
    let removal = move |service: &Service, now| {
        service.ranker.load().basis().catalog.check_owns_pool(&module)?;
        if !find(service, &module)?.listings.contains_key(&ItemKey::of(&id)) {
            return Err(no_item(&module, &id));
        }
        Ok((now, Control::Items(ItemsChange { module, edit: Edit::Remove(id) })))
    };
    service.change(removal).await.map(|()| StatusCode::NO_CONTENT)
}

pub(super) async fn report(
    State(service): State<Arc<Service>>,
    module: Named<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    require(&service, &headers, Right::Read)?;
    let module = named(module)?;
    let report = service.report(module.clone()).await.ok_or_else(|| no_module(&module))?;
    Ok(service.off_the_runtime(move |_| body::json(&report)).await)
}

pub(super) async fn shaping(
    State(service): State<Arc<Service>>,
    module: Named<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    require(&service, &headers, Right::Read)?;
    let module = named(module)?;
    let reports = move |ranker: &Ranker, now| {
        ranker.shaping_reports(ModuleKey::of(&module), now).ok_or_else(|| no_module(&module))
    };
    Ok(body::json(&service.with_ranker(reports).await?))
}

pub(super) async fn overview(
    State(service): State<Arc<Service>>,
    module: Named<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    require(&service, &headers, Right::Read)?;
    let module = named(module)?;
    let overview = move |ranker: &Ranker, now| {
        ranker.overview(ModuleKey::of(&module), now).map(|own| body::json(&own)).ok_or_else(|| no_module(&module))
    };
    service.with_ranker(overview).await
}

pub(super) async fn trade_offs(
    State(service): State<Arc<Service>>,
    module: Named<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    require(&service, &headers, Right::Read)?;
    let module = named(module)?;
    let key = ModuleKey::of(&module);
    let outcomes =
        service.with_state(move |_, state| state.outcome_values(key)).await.ok_or_else(|| no_module(&module))?;
    let curves = move |ranker: &Ranker, now| {
        let curve = |(name, values): (String, _)| json!({"curve": ranker.trade_off_curve(key, &name, values, now), "outcome": name});
        body::json(&outcomes.into_iter().map(curve).collect::<Vec<_>>())
    };
    Ok(service.with_ranker(curves).await)
}

pub(super) fn no_item(module: &str, id: &str) -> Problem {
    Problem::not_found(format!("`{module:.64}` has no item `{id:.64}`")).at("id")
}

pub(super) fn find(service: &Service, module: &str) -> Result<Arc<Module>, Problem> {
    service.ranker.load().basis().catalog.module(ModuleKey::of(module)).cloned().ok_or_else(|| no_module(module))
}

fn no_module(module: &str) -> Problem {
    Problem::not_found(format!("there is no module `{module:.64}`")).at("module")
}
