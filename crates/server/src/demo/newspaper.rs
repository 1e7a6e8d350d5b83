//! The demo's news site. Like a publishing system, it writes every page in the editors' order, and leaves the rest to the script.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use jiff::Timestamp;
use masthead_engine::Item;
use masthead_engine::catalog::Module;
use masthead_engine::keys::{ItemKey, ModuleKey};
use maud::{DOCTYPE, Markup, html};

use super::{EDITOR, FRONT};
use crate::http::pages::{HTML, STYLE, SVG, file};
use crate::http::session;
use crate::{Problem, Service};

const NAME: &str = "The Midlow Courier";
const PICTURES: &str = include_str!("assets/pictures.svg");
/// The colours of the sky, and of a picture's dark, middle and glowing parts.
const PALETTES: [[&str; 4]; 5] = [
    ["#f2dcb8", "#1f3a4d", "#6f9aa5", "#e2673d"],
    ["#cfe2df", "#22403a", "#6fa287", "#efb13f"],
    ["#f3d3c6", "#43283f", "#b7727c", "#f0a24b"],
    ["#d3dfee", "#1e2c55", "#7189bd", "#ee8266"],
    ["#eee3b9", "#3b3527", "#a2a063", "#cf553a"],
];

pub(super) fn routes(service: Arc<Service>) -> Router {
    Router::new()
        .route("/", get(front_page))
        .route("/stories/{*id}", get(story_page))
        .route("/pictures/{category}/{palette}", get(picture))
        .route("/paper.css", get(async || file(STYLE, include_str!("assets/paper.css"))))
        .with_state(service)
}

/// Gives a simulated story its page and its picture.
pub(super) fn with_links(item: Item) -> Item {
    let palette = ItemKey::of(&item.id).0 % PALETTES.len() as u64;
    let image = format!("/pictures/{}/{palette}", category(&item));
    Item { url: Some(format!("/stories/{}", item.id)), image: Some(image), ..item }
}

async fn front_page(State(service): State<Arc<Service>>) -> Response {
    let module = front(&service);
    let stories = html! {
        div.stories data-masthead-module=(FRONT.module) {
            @for (place, (_, listing)) in module.pool(service.now()).into_iter().enumerate() {
                @let item = &listing.item;
                article data-masthead-item=(item.id) hidden[place >= FRONT.slots] {
                    img src=(item.image.as_deref().unwrap_or("/pictures/politics/0")) alt="" loading="lazy";
                    div {
                        (kicker(item))
                        h2 { a href=(item.url.as_deref().unwrap_or("/")) { (title(item)) } }
                        p.summary { (item.text.as_deref().unwrap_or_default()) }
                    }
                }
            }
        }
    };
    page(&service, NAME, stories)
}

async fn story_page(State(service): State<Arc<Service>>, Path(id): Path<String>) -> Result<Response, Problem> {
    let module = front(&service);
    let listing = module.listings.get(&ItemKey::of(&id)).ok_or_else(|| Problem::not_found("there is no such story"))?;
    let item = &listing.item;
    let story = html! {
        article.whole {
            (kicker(item))
            h2 { (title(item)) }
            p.summary { (item.text.as_deref().unwrap_or_default()) }
            @if let Some(image) = &item.image { img src=(image) alt=""; }
            p {
                "The story is invented, but your click is real: it has been counted with those of the simulated readers. "
                "When you leave this page, the seconds that you spent on it are counted too. "
                a href="/" { "Back to the front page" }
            }
        }
        h2.heading { "Read next" }
        div.next data-masthead-module="read-next" data-masthead-slots="3" data-masthead-related-to {
            template {
                article { img data-masthead-field="image" alt=""; h2 { a data-masthead-field="url title" {} } }
            }
        }
    };
    Ok(page(&service, title(item), story))
}

async fn picture(Path((category, palette)): Path<(String, usize)>) -> Result<Response, Problem> {
    let drawing = PICTURES.split_once(&format!("<symbol id=\"{category}\"")).and_then(|(_, rest)| rest.split_once('>'));
    let drawing = drawing.and_then(|(_, rest)| rest.split_once("</symbol>")).zip(PALETTES.get(palette));
    let ((drawing, _), [sky, dark, mid, glow]) =
        drawing.ok_or_else(|| Problem::not_found("there is no such picture"))?;
    let fills = [("dark", *dark), ("mid", mid), ("glow", glow), ("light", "#fdf9ee")];
    let paint =
        |drawing: String, (class, fill)| drawing.replace(&format!("class=\"{class}\""), &format!("fill=\"{fill}\""));
    let drawing = fills.into_iter().fold(drawing.replace("class=\"line\"", r##"fill="none" stroke="#fdf9ee""##), paint);
    let frame = r#"xmlns="http://www.w3.org/2000/svg" width="640" height="360" viewBox="0 0 320 180""#;
    Ok(file(SVG, format!(r#"<svg {frame}><path fill="{sky}" d="M0 0h320v180H0z"/>{drawing}</svg>"#)))
}

fn page(service: &Service, title: &str, content: Markup) -> Response {
    let now = Timestamp::from_millisecond(service.now().0).unwrap_or_default();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                link rel="icon" href="/console/icon.svg";
                link rel="stylesheet" href="/paper.css";
                script async src="/masthead.js" data-seconds {}
            }
            body {
                main {
                    p.notice {
                        strong { "Simulated readers. " }
                        "Masthead orders this page each time you load it. Pin a story in the "
                        a href="/console#/modules/front" target="_blank" { "console" } ", and reload."
                    }
                    h1 { a href="/" { (NAME) } }
                    p.dateline { span { (now.strftime("%A %-d %B %Y")) } span { (now.strftime("%H:%M edition")) } }
                    (content)
                }
                iframe src="/console#/modules/front" title="Masthead’s console" {}
            }
        }
    };
    let cookie = session::cookie(service, EDITOR).map(|cookie| [(header::SET_COOKIE, cookie + "; Path=/v1")]);
    (cookie, file(HTML, page.into_string())).into_response()
}

fn kicker(item: &Item) -> Markup {
    let is_breaking = item.features.categories("breaking").any(|value| value == "true");
    html! { p.kicker.breaking[is_breaking] { @if is_breaking { "Breaking · " } (category(item)) } }
}

fn front(service: &Service) -> Arc<Module> {
    service.ranker.load().basis().catalog.module(ModuleKey::of(FRONT.module)).expect("the config has it").clone()
}

fn category(item: &Item) -> String {
    item.features.categories("category").next().unwrap_or_default()
}

fn title(item: &Item) -> &str {
    item.title.as_deref().unwrap_or(&item.id)
}
