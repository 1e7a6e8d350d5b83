//! `/v1/site` and `/v1/modules/{module}`: what is set while the server runs.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use jiff::tz::TimeZone;
use masthead_engine::Span;
use masthead_engine::item::given;
use masthead_engine::settings::{Feed, ModuleSettings, Settings, TradeOff};
use serde::Deserialize;
use serde_json::json;

use super::caller::{check_right, holder, require};
use super::extract::{Named, named};
use super::modules::find;
use super::{Problem, body};
use crate::Service;
use crate::access::{Holder, Right};
use crate::alarms::Alarm;
use crate::outbound::{apart, web_address};
use crate::webhook::Notice;

const MOST_FEEDS: usize = 16;
const PAUSES: (Span, Span) = (Span::seconds(10), Span::days(1));

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct SitePatch {
    #[serde(default, deserialize_with = "given")]
    time_zone: Option<Option<String>>,
    #[serde(default, deserialize_with = "given")]
    webhook: Option<Option<String>>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct ModulePatch {
    public: Option<bool>,
    feeds: Option<Vec<Feed>>,
    #[serde(default, deserialize_with = "given")]
    trade_off: Option<Option<TradeOff>>,
}

pub(super) async fn site(State(service): State<Arc<Service>>, headers: HeaderMap) -> Result<Response, Problem> {
    Ok(describe_site(&service, &holder(&service, &headers, Right::Read)?))
}

pub(super) async fn change_site(State(service): State<Arc<Service>>, request: Request) -> Result<Response, Problem> {
    let admin = holder(&service, request.headers(), Right::Administer);
    let (admin, bytes) = body::read(request.into_body(), body::TINY, admin).await?;
    let SitePatch { time_zone, webhook } = body::object(&bytes)?;
    let edit = move |_: &Service, settings: &mut Settings| {
        if let Some(name) = time_zone {
            settings.time_zone = name.as_deref().map(time_zone_named).transpose()?;
        }
        if let Some(url) = webhook {
            let url = url.as_deref().map(web_address).transpose();
            settings.webhook = url.map_err(|reason| Problem::invalid(reason).at("webhook"))?;
        }
        Ok(())
    };
    service.set(edit).await.map(|()| describe_site(&service, &admin))
}

pub(super) async fn test_webhook(
    State(service): State<Arc<Service>>,
    headers: HeaderMap,
) -> Result<StatusCode, Problem> {
    require(&service, &headers, Right::Administer)?;
    let url = service.settings().webhook.clone().ok_or_else(|| Problem::conflict("is not set").at("webhook"))?;
    let notice = Notice::new(Alarm { kind: "test", detail: "this is a test, and nothing is wrong".into() }, true);
    let posted = apart(move || notice.post(&url)).await;
    posted
        .map(|()| StatusCode::NO_CONTENT)
        .map_err(|reason| Problem::new(StatusCode::BAD_GATEWAY, reason).at("webhook"))
}

pub(super) async fn module(
    State(service): State<Arc<Service>>,
    module: Named<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    require(&service, &headers, Right::Read)?;
    describe_module(&service, &named(module)?)
}

/// Creates the module. It answers once its new feeds have been read.
pub(super) async fn change_module(
    State(service): State<Arc<Service>>,
    module: Named<String>,
    request: Request,
) -> Result<Response, Problem> {
    let allowed = holder(&service, request.headers(), Right::Edit).and_then(|holder| Ok((holder, named(module)?)));
    let ((holder, module), bytes) = body::read(request.into_body(), body::SMALL, allowed).await?;
    let (patch, id, before): (ModulePatch, _, _) = (body::object(&bytes)?, module.clone(), feeds_of(&service, &module));
    let edit = move |service: &Service, settings: &mut Settings| {
        patch.apply(settings.modules.entry(id.clone()).or_default(), &id, &holder, service)
    };
    service.set(edit).await?;
    let after = feeds_of(&service, &module);
    // The new ones first, so that a story which only moves between feeds never ends.
    read_now(&service, &module, after.iter().filter(|feed| !before.contains(feed))).await;
    for gone in before.iter().filter(|feed| after.iter().all(|kept| kept.url != feed.url)) {
        service.drop_feed(module.clone(), gone).await?;
    }
    describe_module(&service, &module)
}

pub(super) async fn refresh(
    State(service): State<Arc<Service>>,
    module: Named<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    require(&service, &headers, Right::Edit)?;
    let module = named(module)?;
    read_now(&service, &module, feeds_of(&service, &module).iter()).await;
    describe_module(&service, &module)
}

impl ModulePatch {
    fn apply(self, settings: &mut ModuleSettings, id: &str, holder: &Holder, service: &Service) -> Result<(), Problem> {
        let ranker = service.ranker.load();
        ranker.basis().catalog.check_module(id)?;
        if let Some(public) = self.public {
            check_right(holder, Right::Administer).map_err(|problem| problem.at("public"))?;
            if !public && service.config.modules.get(id).is_some_and(|own| own.public) {
                return Err(Problem::conflict("is set in the config file; change it there").at("public"));
            }
            settings.public = public;
        }
        if let Some(feeds) = self.feeds {
            feeds.first().map_or(Ok(()), |_| ranker.basis().catalog.check_owns_pool(id))?;
            settings.feeds = checked_feeds(feeds, &settings.feeds, holder)?;
        }
        if let Some(trade_off) = self.trade_off {
            trade_off.as_ref().map(|own| own.shape(&service.config, id)).transpose()?;
            settings.trade_off = trade_off;
        }
        Ok(())
    }
}

fn checked_feeds(feeds: Vec<Feed>, before: &[Feed], holder: &Holder) -> Result<Vec<Feed>, Problem> {
    if feeds.len() > MOST_FEEDS {
        return Err(Problem::invalid(format!("the limit is {MOST_FEEDS} feeds a module")).at("feeds"));
    }
    let mut checked = Vec::<Feed>::new();
    for (at, feed) in feeds.into_iter().enumerate() {
        let field = |name| format!("feeds[{at}].{name}");
        let url = web_address(&feed.url).map_err(|reason| Problem::invalid(reason).at(field("url")))?;
        if checked.iter().any(|other| other.url == url) {
            return Err(Problem::invalid("is already a feed of this module").at(field("url")));
        }
        if !(PAUSES.0..=PAUSES.1).contains(&feed.every) {
            return Err(Problem::invalid(format!("must be from {} to {}", PAUSES.0, PAUSES.1)).at(field("every")));
        }
        if feed.private && !before.iter().any(|allowed| allowed.private && allowed.url == url) {
            check_right(holder, Right::Administer).map_err(|problem| problem.at(field("private")))?;
        }
        checked.push(Feed { url, ..feed });
    }
    Ok(checked)
}

fn feeds_of(service: &Service, module: &str) -> Vec<Feed> {
    service.settings().modules.get(module).map(|own| own.feeds.clone()).unwrap_or_default()
}

async fn read_now(service: &Arc<Service>, module: &str, feeds: impl Iterator<Item = &Feed>) {
    for reading in feeds.map(|feed| service.refresh(module.into(), feed.clone())).collect::<Vec<_>>() {
        reading.await.expect("reading a feed does not panic");
    }
}

fn time_zone_named(name: &str) -> Result<String, Problem> {
    let known = TimeZone::get(name.trim()).ok().and_then(|zone| zone.iana_name().map(String::from));
    let refusal = || Problem::invalid(format!("`{name:.64}` is not a time zone, such as Europe/Oslo")).at("time_zone");
    known.filter(|name| name != "Etc/Unknown").ok_or_else(refusal)
}

/// A webhook's address is its secret, so only an admin is told it.
fn describe_site(service: &Service, holder: &Holder) -> Response {
    let settings = service.settings();
    let webhook = settings.webhook.as_ref().filter(|_| check_right(holder, Right::Administer).is_ok());
    body::json(&json!({"time": service.now(), "time_zone": settings.time_zone, "webhook": webhook}))
}

fn describe_module(service: &Service, id: &str) -> Result<Response, Problem> {
    find(service, id)?;
    let (config, settings) = (service.ranker.load().basis().config.clone(), service.settings());
    let feed = |feed: Feed| json!({"url": feed.url, "every": feed.every, "private": feed.private, "reading": service.feeds.reading(id, &feed)});
    Ok(body::json(&json!({
        "id": id,
        "public": config.modules.get(id).is_some_and(|own| own.public),
        "pool": config.modules.get(id).and_then(|own| own.pool.as_ref()),
        "policy": config.policy_in(&config.buckets[0], id).name,
        "feeds": feeds_of(service, id).into_iter().map(feed).collect::<Vec<_>>(),
        "trade_off": settings.modules.get(id).and_then(|own| own.trade_off.as_ref()),
    })))
}
