//! `/v1/rules`

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use masthead_engine::catalog::Catalog;
use masthead_engine::condition::Conditions;
use masthead_engine::keys::{ItemKey, ModuleKey};
use masthead_engine::record::Control;
use masthead_engine::rules::{Amendment, Effect, Entry, Rule, RuleId, Standing};
use masthead_engine::{Ranker, Span, Time};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::caller::{holder, require};
use super::extract::{Named, named, query};
use super::{Problem, body};
use crate::Service;
use crate::access::Right;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Selection {
    module: Option<String>,
    /// Also those that are over.
    #[serde(default)]
    all: bool,
}

/// The fields of every type of rule. A [`Rule`] is read whole before its type is known, and so cannot say which is at fault.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object with a `type`")]
struct Fields {
    r#type: String,
    module: Option<String>,
    starts: Option<Time>,
    ends: Option<Time>,
    note: Option<String>,
    item: Option<String>,
    items: Conditions,
    users: Conditions,
    each: Option<String>,
    slot: u8,
    count: u8,
    times: u8,
    factor: f64,
    share: f64,
    half_life: Span,
    age: Span,
}

fn parse(bytes: &[u8]) -> Result<Rule, Problem> {
    body::object::<Fields>(bytes).and_then(|_| body::parse(bytes))
}

pub(super) async fn list(
    State(service): State<Arc<Service>>,
    selection: Result<Query<Selection>, QueryRejection>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    require(&service, &headers, Right::Read)?;
    let Selection { module, all } = query(selection)?;
    let list = move |ranker: &Ranker, now| {
        let entries = ranker.basis().catalog.rules().entries().rev().filter(|(_, entry)| {
            (all || matches!(entry.standing(now), Standing::Active | Standing::Scheduled))
                && module.as_ref().is_none_or(|module| entry.rule.is_for(module))
        });
        body::json(&entries.map(|(id, entry)| describe(id, entry, now)).collect::<Value>())
    };
    Ok(service.with_ranker(list).await)
}

pub(super) async fn get(
    State(service): State<Arc<Service>>,
    id: Named<RuleId>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    require(&service, &headers, Right::Read)?;
    Ok(body::json(&find(&service, named(id)?)?))
}

/// It answers once the rule is on disk and holds. It never works out a price.
pub(super) async fn add(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<(StatusCode, Response), Problem> {
    let editor = holder(&service, request.headers(), Right::Edit).map(|holder| holder.name);
    let (editor, bytes) = body::read(request.into_body(), body::SMALL, editor).await?;
    let rule = parse(&bytes)?;
    let is_unlisted = !names_what_there_is(&rule, &service.ranker.load().basis().catalog)?;
    let mut reply = amend(&service, editor, |now| Ok(Amendment::Add(rule.checked(now)?.into()))).await?;
    if is_unlisted {
        reply["warning"] = "there is no such item now; if one is uploaded, it will be kept out".into();
    }
    Ok((StatusCode::CREATED, body::json(&reply)))
}

pub(super) async fn end(
    State(service): State<Arc<Service>>,
    id: Named<RuleId>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    change(&service, id, &headers, Amendment::End).await
}

pub(super) async fn undo(
    State(service): State<Arc<Service>>,
    id: Named<RuleId>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    change(&service, id, &headers, Amendment::Undo).await
}

pub(super) async fn price_of_adding(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<Response, Problem> {
    let allowed = require(&service, request.headers(), Right::Read);
    let ((), bytes) = body::read(request.into_body(), body::SMALL, allowed).await?;
    let rule = parse(&bytes)?.checked(service.now())?;
    names_what_there_is(&rule, &service.ranker.load().basis().catalog)?;
    Ok(body::json(&json!({"price": service.with_ranker(move |ranker, now| ranker.price_of_adding(&rule, now)).await})))
}

pub(super) async fn price_of_keeping(
    State(service): State<Arc<Service>>,
    id: Named<RuleId>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    require(&service, &headers, Right::Read)?;
    let id = named(id)?;
    find(&service, id)?;
    Ok(body::json(&json!({"price": service.with_ranker(move |ranker, now| ranker.price_of_keeping(id, now)).await})))
}

async fn change(
    service: &Arc<Service>,
    id: Named<RuleId>,
    headers: &HeaderMap,
    amendment: fn(RuleId) -> Amendment,
) -> Result<Response, Problem> {
    let (editor, id) = (holder(service, headers, Right::Edit)?.name, named(id)?);
    find(service, id)?;
    Ok(body::json(&amend(service, editor, move |_| Ok(amendment(id))).await?))
}

/// Gives the rule as it then is.
async fn amend(
    service: &Arc<Service>,
    editor: String,
    amendment: impl FnOnce(Time) -> Result<Amendment, Problem> + Clone + Send + 'static,
) -> Result<Value, Problem> {
    let (tell, id) = watch::channel(None);
    let change = move |service: &Service, now| {
        let (amendment, book) = (amendment(now)?, service.ranker.load().basis().catalog.rules().clone());
        book.check(&amendment, now).map_err(|refusal| Problem::conflict(refusal.reason).at(refusal.field))?;
        tell.send_replace(Some(book.subject(&amendment)));
        Ok((now, Control::Rules(amendment, editor)))
    };
    service.change(change).await?;
    find(service, id.borrow().expect("the change was made"))
}

/// Refuses a module or an item that is not there, as a slip would otherwise pass in silence. A pull may come before its item.
fn names_what_there_is(rule: &Rule, catalog: &Catalog) -> Result<bool, Problem> {
    if let Some(module) = rule.module.as_ref().filter(|id| catalog.module(ModuleKey::of(id)).is_none()) {
        return Err(Problem::invalid(format!("there is no module `{module:.64}`")).at("module"));
    }
    let mut modules = catalog.modules().filter(|(_, module)| rule.is_for(&module.id));
    match rule.item().filter(|id| !modules.any(|(_, module)| module.listings.contains_key(&ItemKey::of(id)))) {
        Some(id) if !matches!(rule.effect, Effect::Pull { .. }) => {
            Err(Problem::invalid(format!("there is no item `{id:.64}`; upload it first")).at("item"))
        }
        unlisted => Ok(unlisted.is_none()),
    }
}

fn find(service: &Service, id: RuleId) -> Result<Value, Problem> {
    let described =
        service.ranker.load().basis().catalog.rules().get(id).map(|entry| describe(id, entry, service.now()));
    described.ok_or_else(|| Problem::not_found(format!("there is no rule {id}")).at("id"))
}

fn describe(id: RuleId, entry: &Entry, now: Time) -> Value {
    let trail: Value = entry.trail.iter().map(|(time, by, act)| json!({"time": time, "by": by, "act": act})).collect();
    json!({"id": id, "rule": entry.rule, "standing": entry.standing(now), "replaced_by": entry.replaced_by(), "trail": trail})
}
