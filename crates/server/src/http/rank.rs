//! `POST /v1/rank`

use std::borrow::Cow;

use axum::extract::Request;
use axum::response::Response;
use masthead_engine::condition::Conditions;
use masthead_engine::keys::ItemKey;
use masthead_engine::rank::{Ask, Explanation};
use masthead_engine::variant::Variant;
use masthead_engine::{Features, Item, limits};
use serde::{Deserialize, Serialize, Serializer};
use smallvec::SmallVec;

use super::Problem;
use super::body::{self, Text};
use super::caller::Caller;
use crate::service::Placed;
use crate::{Service, user_token};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `modules`")]
struct RankRequest<'a> {
    #[serde(borrow)]
    modules: SmallVec<[ModuleRequest<'a>; 2]>,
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
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct UserRequest<'a> {
    #[serde(borrow)]
    id: Option<Text<'a>>,
    token: Option<Text<'a>>,
    #[serde(default)]
    features: Features,
}

#[derive(Serialize)]
struct Reply<'a> {
    visit: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    visitor: Option<&'a str>,
    modules: SmallVec<[ModuleReply<'a>; 2]>,
}

#[derive(Serialize)]
struct ModuleReply<'a> {
    id: &'a str,
    #[serde(serialize_with = "as_teasers")]
    items: &'a [Placed<'a>],
}

/// What a page needs to show an item.
#[derive(Serialize)]
pub(super) struct Teaser<'a> {
    id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<&'a Explanation>,
}

impl<'a> Teaser<'a> {
    pub fn new(item: &'a Item, variant: Option<&'a Variant>, explanation: Option<&'a Explanation>) -> Teaser<'a> {
        Teaser {
            id: &item.id,
            variant: variant.map(|variant| variant.id.as_str()),
            title: variant.and_then(|variant| variant.title.as_ref()).or(item.title.as_ref()),
            url: item.url.as_ref(),
            image: variant.and_then(|variant| variant.image.as_ref()).or(item.image.as_ref()),
            explanation,
        }
    }
}

fn as_teasers<S: Serializer>(slate: &[Placed<'_>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(slate.iter().map(|own| Teaser::new(own.item, own.variant, own.explanation.as_deref())))
}

pub(super) async fn rank(service: &Service, request: Request) -> Result<Response, Problem> {
    let caller = Caller::of(service, request.headers());
    let (caller, bytes) = body::read(request.into_body(), body::SMALL, caller).await?;
    let RankRequest { modules, user, consent, explain } = body::parse(&bytes)?;
    if let Some(at) = modules.iter().position(|module| !caller.may_use(service, &module.id)) {
        return Err(Problem::unauthorized("is not a public module, so it needs a key").at(format!("modules[{at}].id")));
    }
    if explain == Some(true) && caller == Caller::Public {
        return Err(Problem::unauthorized("gives away click rates, so it needs a key").at("explain"));
    }
    let UserRequest { id, token, features } = user.unwrap_or_default();
    let user_id = if consent == Some(false) { None } else { identify(service, caller, id, token)? };
    let visitor = (user_id.is_none() && consent == Some(true)).then(|| service.tokens.new_visitor());

    let lists = modules.iter().enumerate().map(|(at, ModuleRequest { candidates, exclude, .. })| {
        let keys = |field, ids: &Option<Vec<_>>| ids.as_deref().map(|ids| keys(at, field, ids)).transpose();
        Ok((keys("candidates", candidates)?, keys("exclude", exclude)?))
    });
    let lists = lists.collect::<Result<SmallVec<[_; 2]>, Problem>>()?;
    let asks: SmallVec<[Ask<'_>; 2]> = (modules.iter().zip(&lists))
        .map(|(module, (candidates, exclude))| Ask {
            candidates: candidates.as_deref(),
            exclude: exclude.as_deref().unwrap_or_default(),
            filter: module.filter.as_ref(),
            related_to: module.related_to.as_deref().map(ItemKey::of),
            ..Ask::new(&module.id, module.slots)
        })
        .collect();
    Ok(service.rank(&asks, user_id.as_deref().or(visitor.as_deref()), features, explain == Some(true), |served| {
        let modules =
            asks.iter().zip(served.slates()).map(|(ask, items)| ModuleReply { id: ask.module, items }).collect();
        body::json(&Reply { visit: service.tokens.seal(&served.ticket), visitor: visitor.as_deref(), modules })
    })?)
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
