//! Headlines and images that are tried against each other within one item.

use masthead_models::variants::MOST_VARIANTS;
use serde::{Deserialize, Serialize};

use crate::keys::VariantKey;
use crate::{Refusal, limits, link};

/// What it leaves out is the item's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    pub id: String,
    #[serde(default)]
    pub title: Option<String>,
    #[serde(default)]
    pub image: Option<String>,
}

impl Variant {
    /// A variant that is reworded is a new one, as its clicks were for the old words.
    pub fn key(&self) -> VariantKey {
        let [title, image] = [&self.title, &self.image].map(|text| text.as_deref().unwrap_or_default());
        VariantKey::of(&[&self.id, title, image].join("\0"))
    }
}

pub(crate) fn check(variants: &[Variant]) -> Result<(), Refusal> {
    if variants.len() > MOST_VARIANTS {
        return Err(Refusal::new("variants", format!("the limit is {MOST_VARIANTS} variants an item")));
    }
    variants.iter().enumerate().try_for_each(|(at, variant)| {
        link::check(format!("variants[{at}].image"), variant.image.as_deref())?;
        let first = variants[..at].iter().position(|other| other.id == variant.id);
        let repeat = first.map_or(Ok(()), |first| Err(format!("repeats the id of variant [{first}]")));
        limits::check_id(&variant.id).and(repeat).map_err(|reason| Refusal::new(format!("variants[{at}].id"), reason))
    })
}
