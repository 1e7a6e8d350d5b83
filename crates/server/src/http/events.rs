//! `POST /v1/events`

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::Response;
use masthead_engine::join::{Checked, Claim, Kind, Ticket};
use masthead_engine::keys::{ItemKey, ModuleKey, OutcomeKey};
use masthead_engine::record::Credit;
use masthead_engine::{Record, limits};
use masthead_store::Receipt;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Problem;
use super::body::{self, Text};
use super::caller::Caller;
use crate::Service;
use crate::guards::{Client, Verdict};
use crate::tokens::NOT_COUNTED;

/// No more well-formed events fit in a request, and the reasons for rejecting more would dwarf it.
const MOST_EVENTS: usize = body::SMALL / 64;
const MOST_SECONDS: f64 = 3_600.0;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `visit` and `type`")]
struct EventRequest<'a> {
    #[serde(borrow)]
    visit: Option<Text<'a>>,
    /// These two are for an outcome without a visit.
    user: Option<Text<'a>>,
    id: Option<Text<'a>>,
    r#type: Kind,
    module: Option<Text<'a>>,
    item: Option<Text<'a>>,
    name: Option<Text<'a>>,
    value: Option<f64>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every event is of a visit")]
enum Valid {
    /// A click has its module and item, unless it is known to be one client's retry.
    OfVisit(Ticket, Checked, Option<(ModuleKey, ItemKey)>),
    OfUser(Credit),
}

#[derive(Default, Serialize)]
struct Reply {
    accepted: u64,
    duplicates: u64,
    rejected: Vec<Rejection>,
}

#[derive(Serialize)]
struct Rejection {
    index: usize,
    reason: String,
}

/// Each event is judged alone, so that one bad event does not cost a batch its good ones.
pub(super) async fn events(State(service): State<Arc<Service>>, request: Request) -> Result<Response, Problem> {
    let (caller, client) = (Caller::of(&service, request.headers()), request.extensions().get::<Client>().copied());
    let (caller, bytes) = body::read_from(caller, request.into_body()).await?;
    let sent: Vec<&RawValue> = body::parse(&bytes)?;
    if sent.len() > MOST_EVENTS {
        return Err(Problem::invalid(format!("the limit is {MOST_EVENTS} events a request")));
    }
    let (mut reply, mut indices, mut checked, mut credits) = (Reply::default(), Vec::new(), Vec::new(), Vec::new());
    for (index, event) in sent.into_iter().enumerate() {
        match check(&service, (caller, client), event) {
            Ok(Valid::OfVisit(ticket, event, click)) => {
                indices.push((index, ticket.visit, click));
                checked.push((ticket, event));
            }
            Ok(Valid::OfUser(credit)) => credits.push(Record::Credit(credit)),
            Err(reason) => reply.rejected.push(Rejection { index, reason }),
        }
    }
    let receipts = if checked.is_empty() { Vec::new() } else { service.events(checked).await? };
    if !credits.is_empty() {
        reply.accepted += credits.len() as u64;
        service.journal(credits).await?;
    }
    for ((index, visit, click), receipt) in indices.into_iter().zip(receipts) {
        match receipt {
            Receipt::Accepted => reply.accepted += 1,
            Receipt::Duplicate => {
                reply.duplicates += 1;
                if let Some((module, item)) = click {
                    service.symptoms.note_duplicate_click(module, (visit, item), service.now());
                }
            }
            Receipt::Rejected(reason) => reply.rejected.push(Rejection { index, reason }),
        }
    }
    reply.rejected.sort_by_key(|rejection| rejection.index);
    service.metrics.accepted_events.inc_by(reply.accepted);
    service.metrics.duplicate_events.inc_by(reply.duplicates);
    service.metrics.rejected_events.inc_by(reply.rejected.len() as u64);
    Ok(body::json(&reply))
}

fn check(service: &Service, (caller, client): (Caller, Option<Client>), event: &RawValue) -> Result<Valid, String> {
    let event: EventRequest<'_> = body::object(event.get().as_bytes()).map_err(|problem| problem.to_string())?;
    let (module, item, name) = (event.module.as_deref(), event.item.as_deref(), event.name.as_deref());
    let claim = Claim { kind: event.r#type, module, item, name, value: event.value };
    let visit = match (&event.visit, &event.user) {
        (Some(visit), None) if event.id.is_none() => visit,
        (Some(_), _) => return Err("visit: an event has this, or else `user` and perhaps `id`".into()),
        (None, Some(user)) if claim.kind == Kind::Outcome => {
            return credit(service, caller, &claim, user, event.id.as_deref()).map(Valid::OfUser);
        }
        (None, _) => return Err("missing field `visit`; only an outcome may have a `user` instead".into()),
    };
    if **visit == *NOT_COUNTED {
        return Err("visit: was not counted, as it was a crawler's or past its address's allowance".into());
    }
    let ticket = service.tokens.open(visit).ok_or("visit: is not a token that this site issued")?;
    let checked = ticket.check(&claim)?;
    let allowed = match module.filter(|_| event.r#type != Kind::ClickOther) {
        Some(module) => caller.may_use(service, module),
        None => caller == Caller::Site || showed_public_module(service, &ticket),
    };
    if !allowed {
        return Err("module: is not public, so its events need a key".into());
    }
    let verdict = client
        .filter(|_| caller == Caller::Public)
        .map_or(Ok(Verdict::New), |client| judge(service, client, &claim, &ticket))?;
    let click = module.zip(item).filter(|_| claim.kind == Kind::Click && verdict == Verdict::New);
    Ok(Valid::OfVisit(ticket, checked, click.map(|(module, item)| (ModuleKey::of(module), ItemKey::of(item)))))
}

/// Holds a client without a key to one reader's say.
fn judge(service: &Service, client: Client, claim: &Claim<'_>, ticket: &Ticket) -> Result<Verdict, String> {
    let name = match (claim.kind, claim.outcome()) {
        (Kind::View | Kind::ClickOther, _) => return Ok(Verdict::New),
        (Kind::Click, _) | (_, Err(_)) => None,
        (_, Ok((name, _))) if service.config.guards.outcomes.iter().all(|own| own != name) => {
            return Err("name: this outcome needs a key, unless it is listed under `public.outcomes`".into());
        }
        (_, Ok(("seconds", seconds))) if !(0.0..=MOST_SECONDS).contains(&seconds) => {
            return Err(format!("value: without a key, seconds must be from 0 to {MOST_SECONDS}"));
        }
        (_, Ok((name, _))) => Some(name),
    };
    let what = (claim.module.unwrap_or_default(), claim.item.unwrap_or_default(), name);
    match service.guards.judge(client, what, ticket.visit, service.now()) {
        Verdict::TooMany => Err("item: this address has had its say on it for today".into()),
        verdict => Ok(verdict),
    }
}

fn credit(
    service: &Service,
    caller: Caller,
    claim: &Claim<'_>,
    user: &str,
    id: Option<&str>,
) -> Result<Credit, String> {
    if caller != Caller::Site {
        return Err("user: an outcome without a visit needs a key".into());
    }
    if claim.module.or(claim.item).is_some() {
        return Err("user: this outcome goes to the user's last click, so it takes no `module` or `item`".into());
    }
    limits::check_id(user).map_err(|reason| format!("user: {reason}"))?;
    let ((name, value), user) = (claim.outcome()?, service.tokens.user(user).key);
    Ok(Credit { arrived: service.now(), user, name: name.into(), value, id: id.map(OutcomeKey::of) })
}

fn showed_public_module(service: &Service, ticket: &Ticket) -> bool {
    let ranker = service.ranker.load();
    let mut public = ranker.basis().config.modules.iter().filter(|(_, module)| module.public);
    public.any(|(id, _)| ticket.modules().any(|shown| shown == ModuleKey::of(id)))
}
