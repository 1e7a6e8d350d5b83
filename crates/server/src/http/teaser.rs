//! What a page needs to show an item.

use std::borrow::Cow;

use masthead_engine::Item;
use masthead_engine::rank::Explanation;
use serde::Serialize;

use crate::service::Placed;

const SUMMARY_BYTES: usize = 240;

#[derive(Serialize)]
pub(super) struct Teaser<'a> {
    id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<&'a str>,
    /// The fields that the variant gives.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    varies: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<&'a Explanation>,
}

impl<'a> Teaser<'a> {
    pub fn of(item: &'a Item) -> Teaser<'a> {
        let (title, url, image) = (item.title.as_ref(), item.url.as_ref(), item.image.as_ref());
        Teaser { id: &item.id, variant: None, varies: Vec::new(), title, summary: None, url, image, explanation: None }
    }

    pub fn placed(Placed { item, variant, explanation }: &'a Placed<'a>, with_summary: bool) -> Teaser<'a> {
        let own = Teaser::of(item);
        let given = variant.iter().flat_map(|variant| [("title", &variant.title), ("image", &variant.image)]);
        Teaser {
            varies: given.filter(|(_, value)| value.is_some()).map(|(field, _)| field).collect(),
            variant: variant.map(|variant| variant.id.as_str()),
            title: variant.and_then(|variant| variant.title.as_ref()).or(own.title),
            summary: item.text.as_deref().filter(|_| with_summary).map(summary),
            image: variant.and_then(|variant| variant.image.as_ref()).or(own.image),
            explanation: explanation.as_deref(),
            ..own
        }
    }
}

/// No more than its start, as the text may be a whole article that readers pay for.
fn summary(text: &str) -> Cow<'_, str> {
    if text.len() <= SUMMARY_BYTES {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(SUMMARY_BYTES)];
    format!("{}…", start.rsplit_once(' ').map_or(start, |(words, _)| words)).into()
}
