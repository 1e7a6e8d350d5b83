//! `POST /v1/rank`

use std::borrow::Cow;

use axum::extract::Request;
use axum::http::header;
use axum::response::Response;
use masthead_engine::condition::Conditions;
use masthead_engine::keys::{ItemKey, ModuleKey};
use masthead_engine::rank::{Ask, Found};
use masthead_engine::{Features, limits};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use smallvec::SmallVec;

use super::Problem;
use super::body::{self, Text};
use super::caller::Caller;
use super::teaser::Teaser;
use crate::guards::{Client, is_crawler};
use crate::service::{Placed, Served, Treatment};
use crate::tokens::NOT_COUNTED;
use crate::{Service, user_token};

/// Each is parsed, which takes longer than finding an id.
const MOST_LINKS: usize = 1_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `modules`")]
struct RankRequest<'a> {
    #[serde(borrow)]
    modules: SmallVec<ModuleRequest<'a>, 2>,
    user: Option<UserRequest<'a>>,
    consent: Option<bool>,
    explain: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `id` and `slots`")]
struct ModuleRequest<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    slots: usize,
    candidates: Option<Vec<Text<'a>>>,
    exclude: Option<Vec<Text<'a>>>,
    filter: Option<Conditions>,
    related_to: Option<Text<'a>>,
    match_links: Option<bool>,
    wait_for_views: Option<bool>,
    summaries: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct UserRequest<'a> {
    #[serde(borrow)]
    id: Option<Text<'a>>,
    token: Option<Text<'a>>,
    /// Their browser's `User-Agent`, which a site's server passes on.
    agent: Option<Text<'a>>,
    #[serde(default)]
    features: Features,
}

#[derive(Serialize)]
struct Reply<'a> {
    visit: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    visitor: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stale: Option<bool>,
    modules: SmallVec<ModuleReply<'a>, 2>,
}

#[derive(Serialize)]
struct ModuleReply<'a> {
    id: &'a str,
    items: Teasers<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    candidates: Option<&'a [Value]>,
}

struct Teasers<'a> {
    slate: &'a [Placed<'a>],
    with_summaries: bool,
}

impl Serialize for Teasers<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.slate.iter().map(|placed| Teaser::placed(placed, self.with_summaries)))
    }
}

/// The items that a module's request names.
struct Named {
    candidates: Option<Vec<ItemKey>>,
    exclude: Option<Vec<ItemKey>>,
    related_to: Option<ItemKey>,
    slots: usize,
    /// If links were to be matched, for each candidate its id, or false if it was pulled, or else null.
    matches: Option<Vec<Value>>,
}

/// A request without a key has a `client`.
pub(super) async fn rank(service: &Service, request: Request, client: Option<Client>) -> Result<Response, Problem> {
    let caller = Caller::of(service, request.headers());
    let agent = client.and_then(|_| request.headers().get(header::USER_AGENT)?.to_str().ok());
    let is_from_a_crawler = agent.is_some_and(is_crawler);
    let (caller, bytes) = body::read_from(caller, request.into_body()).await?;
    let RankRequest { modules, user, consent, explain } = body::object(&bytes)?;
    if let Some(at) = modules.iter().position(|module| !caller.may_use(service, &module.id)) {
        return Err(Problem::unauthorized("is not a public module, so it needs a key").at(format!("modules[{at}].id")));
    }
    if explain == Some(true) && caller == Caller::Public {
        return Err(Problem::unauthorized("gives away click rates, so it needs a key").at("explain"));
    }
    let UserRequest { id, token, agent, features } = user.unwrap_or_default();
    let user_id = if consent == Some(false) { None } else { identify(service, caller, id, token)? };
    let treatment = match client {
        _ if is_from_a_crawler || agent.is_some_and(|agent| is_crawler(&agent)) => Treatment::Crawler,
        Some(client) => admit(service, client, &modules),
        None => Treatment::Counted,
    };
    service.host(user_id.as_deref(), modules.iter().map(|module| ModuleKey::of(&module.id))).await;
    let visitor = (user_id.is_none() && consent == Some(true)).then(|| service.tokens.new_visitor());

    let named = modules.iter().enumerate().map(|(at, module)| module.named(at, service, treatment));
    let named = named.collect::<Result<SmallVec<_, 2>, Problem>>()?;
    let asks: SmallVec<Ask<'_>, 2> = modules.iter().zip(&named).map(|(module, named)| module.ask(named)).collect();
    let answer = |served: Served<'_>| {
        let modules = modules.iter().zip(&named).zip(served.slates()).map(|((module, named), slate)| ModuleReply {
            id: &module.id,
            items: Teasers { slate, with_summaries: module.summaries == Some(true) },
            candidates: named.matches.as_deref(),
        });
        let visit = served.ticket.as_ref().map_or_else(|| NOT_COUNTED.into(), |ticket| service.tokens.seal(ticket));
        body::json(&Reply {
            visit,
            visitor: visitor.as_deref(),
            stale: service.is_stale().then_some(true),
            modules: modules.collect(),
        })
    };
    Ok(service.rank(
        &asks,
        (user_id.as_deref().or(visitor.as_deref()), features),
        treatment,
        explain == Some(true),
        answer,
    )?)
}

/// The modules are public, and so exist.
fn admit(service: &Service, client: Client, modules: &[ModuleRequest<'_>]) -> Treatment {
    let is_counted = service.guards.count_visit(client, service.now());
    for module in modules.iter().take(limits::MODULES_A_VISIT) {
        service.symptoms.note_public_visit(ModuleKey::of(&module.id), is_counted);
    }
    if is_counted { Treatment::Counted } else { Treatment::Uncounted }
}

impl ModuleRequest<'_> {
    /// `at` is its place in the request.
    fn named(&self, at: usize, service: &Service, treatment: Treatment) -> Result<Named, Problem> {
        let keys = |field, ids: &Option<Vec<_>>| ids.as_deref().map(|ids| keys(at, field, ids)).transpose();
        let exclude = keys("exclude", &self.exclude)?;
        if self.match_links != Some(true) || at >= limits::MODULES_A_VISIT {
            let (candidates, related_to) =
                (keys("candidates", &self.candidates)?, self.related_to.as_deref().map(ItemKey::of));
            return Ok(Named { candidates, exclude, related_to, slots: self.slots, matches: None });
        }
        let (module, offered) = (ModuleKey::of(&self.id), self.candidates.as_deref());
        if offered.is_some_and(|offered| offered.len() > MOST_LINKS) {
            let reason = format!("with `match_links`, the limit is {MOST_LINKS}");
            return Err(Problem::invalid(reason).at(format!("modules[{at}].candidates")));
        }
        let ranker = service.ranker_at(service.now());
        let find = |name: &Text<'_>| match ranker.find(module, name) {
            Found::Live(item) => item.id.as_str().into(),
            Found::Pulled => Value::Bool(false),
            Found::Unknown => Value::Null,
        };
        let related_to = self.related_to.as_ref().map(|name| ItemKey::of(find(name).as_str().unwrap_or(name)));
        let Some(offered) = offered else {
            return Ok(Named { candidates: None, exclude, related_to, slots: self.slots, matches: None });
        };
        let matches: Vec<_> = offered.iter().map(find).collect();
        if treatment == Treatment::Counted && ranker.basis().catalog.module(module).is_some() {
            let unknown = offered.iter().zip(&matches).filter(|(_, id)| id.is_null()).map(|(name, _)| &**name);
            service.symptoms.note_candidates(module, offered.len(), &unknown.collect::<Vec<_>>());
        }
        // The first candidates are in the page's slots, and those that are unknown keep theirs.
        let kept = matches.iter().take(self.slots).filter(|id| id.is_null()).count();
        let candidates = matches.iter().filter_map(Value::as_str).map(ItemKey::of).collect();
        let slots = self.slots - kept.min(self.slots.saturating_sub(1));
        Ok(Named { candidates: Some(candidates), exclude, related_to, slots, matches: Some(matches) })
    }

    fn ask<'a>(&'a self, named: &'a Named) -> Ask<'a> {
        Ask {
            module: &self.id,
            slots: named.slots,
            candidates: named.candidates.as_deref(),
            exclude: named.exclude.as_deref().unwrap_or_default(),
            filter: self.filter.as_ref(),
            related_to: named.related_to,
            wait_for_views: self.wait_for_views == Some(true),
        }
    }
}

/// The user's id, if the caller has the right to name it.
fn identify<'a>(
    service: &Service,
    caller: Caller,
    id: Option<Text<'a>>,
    token: Option<Text<'a>>,
) -> Result<Option<Cow<'a, str>>, Problem> {
    let (id, field) = match (id, token) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => return Err(Problem::invalid("takes an `id` or a `token`, not both").at("user")),
        (Some(id), None) if caller == Caller::Public && !service.tokens.issued_visitor(&id) => {
            let reason = "without a key, this must be a visitor id that the server issued; or send a signed `token`";
            return Err(Problem::forbidden(reason).at("user.id"));
        }
        (Some(id), None) => (id.0, "user.id"),
        (None, Some(token)) => match user_token::verify(&token, &service.tokens.signing_key, service.now()) {
            Ok(id) => (id.into(), "user.token"),
            Err(reason) => return Err(Problem::forbidden(reason).at("user.token")),
        },
    };
    limits::check_id(&id).map_err(|reason| Problem::invalid(reason).at(field))?;
    Ok(Some(id))
}

fn keys(module: usize, field: &str, ids: &[Text<'_>]) -> Result<Vec<ItemKey>, Problem> {
    let key = |(at, id): (usize, &Text<'_>)| {
        let refuse = |reason| Problem::invalid(reason).at(format!("modules[{module}].{field}[{at}]"));
        limits::check_id(id).map(|()| ItemKey::of(id)).map_err(refuse)
    };
    ids.iter().enumerate().map(key).collect()
}
