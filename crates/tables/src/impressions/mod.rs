//! A log: one row for each item shown in a slot.

mod leaks;
mod read;
mod write;

use std::fmt;
use std::sync::{Arc, OnceLock};

use masthead_engine::{Features, Time};
pub use read::ImpressionReader;
pub(crate) use read::{slot, weight, widen};
pub use write::ImpressionWriter;

use crate::names::Layout;
use crate::read::FeatureKind;
use crate::spelling::text;

const OUTCOME_PREFIX: &str = "outcome_";

pub(crate) const LAYOUT: Layout = Layout {
    required: &["time", "item", "click"],
    optional: &[
        "visit",
        "user",
        "module",
        "slot",
        "propensity",
        "propensity_given_above",
        "propensity_across_buckets",
        "pool",
        "bucket",
        "weight",
        "click_other",
        "past_clicks",
        "gap",
        "ruled",
    ],
    aliases: &[
        ("timestamp", "time"),
        ("item_id", "item"),
        ("position", "slot"),
        ("propensity_score", "propensity"),
        ("user_id", "user"),
        ("visit_id", "visit"),
    ],
    family: Some(OUTCOME_PREFIX),
};

/// One row of a log, as it is written and as it is read. Start from [`Impression::new`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Impression<'a> {
    pub time: Time,
    pub visit: Option<&'a str>,
    pub user: Option<&'a str>,
    pub module: Option<&'a str>,
    /// Counted from 1.
    pub slot: u16,
    pub item: &'a str,
    pub click: bool,
    /// The chance of this item in this slot, within the row's own bucket.
    pub propensity: Option<f64>,
    /// The chance of this item, given the items in the slots above.
    pub propensity_given_above: Option<f64>,
    /// The chance of this item in this slot, averaged over all buckets by their shares.
    pub propensity_across_buckets: Option<f64>,
    pub pool: Option<&'a Pool>,
    pub bucket: Option<&'a str>,
    /// How many impressions the row stands for.
    pub weight: f64,
    pub click_other: bool,
    /// The user's recent clicks in this module before this visit, up to 255. An anonymous visit has none.
    pub past_clicks: Option<u8>,
    /// Click tracking was broken at the time.
    pub gap: bool,
    /// A rule filled the slot, as it would have under any policy.
    pub ruled: bool,
    /// In the order of [`ImpressionColumns::outcomes`]. A shorter slice leaves the rest empty.
    pub outcomes: &'a [Option<f64>],
    pub features: Option<&'a Features>,
}

impl<'a> Impression<'a> {
    pub fn new(time: Time, item: &'a str, click: bool) -> Impression<'a> {
        Impression {
            time,
            visit: None,
            user: None,
            module: None,
            slot: 1,
            item,
            click,
            propensity: None,
            propensity_given_above: None,
            propensity_across_buckets: None,
            pool: None,
            bucket: None,
            weight: 1.0,
            click_other: false,
            past_clicks: None,
            gap: false,
            ruled: false,
            outcomes: &[],
            features: None,
        }
    }
}

/// The columns that a log has besides `time`, `item` and `click`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ImpressionColumns {
    pub visit: bool,
    pub user: bool,
    pub module: bool,
    pub slot: bool,
    pub propensity: bool,
    pub propensity_given_above: bool,
    pub propensity_across_buckets: bool,
    pub pool: bool,
    pub bucket: bool,
    pub weight: bool,
    pub click_other: bool,
    pub past_clicks: bool,
    pub gap: bool,
    pub ruled: bool,
    /// Names without the `outcome_` prefix.
    pub outcomes: Vec<String>,
    pub features: Vec<(String, FeatureKind)>,
}

impl ImpressionColumns {
    /// What the engine knows of every visit that it decides.
    pub fn of_visits() -> ImpressionColumns {
        ImpressionColumns {
            visit: true,
            user: true,
            module: true,
            slot: true,
            propensity: true,
            propensity_given_above: true,
            propensity_across_buckets: true,
            pool: true,
            bucket: true,
            click_other: true,
            past_clicks: true,
            ..ImpressionColumns::default()
        }
    }
}

/// The ids of the items that could have been shown.
///
/// A pool lasts for many rows. Make it once and keep it: it is cheap to clone, and is spelt out only once.
#[derive(Clone)]
pub struct Pool(Arc<Members>);

struct Members {
    ids: Vec<String>,
    cell: OnceLock<String>,
    json: OnceLock<String>,
}

impl Pool {
    pub fn new(ids: impl IntoIterator<Item = impl Into<String>>) -> Pool {
        let ids = ids.into_iter().map(Into::into).collect();
        Pool(Arc::new(Members { ids, cell: OnceLock::new(), json: OnceLock::new() }))
    }

    pub fn ids(&self) -> &[String] {
        &self.0.ids
    }

    /// The same for all clones of a pool, and different from that of any other pool that is alive.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn cell(&self) -> &str {
        self.0.cell.get_or_init(|| {
            let mut cell = String::new();
            text::push_members(&mut cell, self.ids().iter().map(String::as_str));
            cell
        })
    }

    pub(crate) fn json(&self) -> &str {
        self.0.json.get_or_init(|| serde_json::Value::from(self.ids()).to_string())
    }
}

impl PartialEq for Pool {
    fn eq(&self, other: &Pool) -> bool {
        self.address() == other.address() || self.ids() == other.ids()
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ids().fmt(f)
    }
}
