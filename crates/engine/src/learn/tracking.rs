//! Notices when a module's clicks stop arriving. Exposure without its clicks would sink every item that is shown.

use std::collections::BTreeMap;
use std::ops::Range;

use masthead_models::Tally;
use masthead_models::exposure::Delay;
use serde::{Deserialize, Serialize};

use crate::keys::ItemKey;
use crate::report::Showings;

/// Tracking is broken once this many clicks were due and none came.
const MISSING_CLICKS: f64 = 30.0;
/// One story going cold is no fault. So half of them must be due with no item counting for more than this many, unless
/// the module shows too few items for that.
const MOST_AN_ITEM: f64 = 6.0;
/// And the silence must have lasted this many seconds, and twice as long as nearly every click takes.
const SHORTEST_SILENCE: i64 = 120;
/// Before the first click, the lowest click rate that a working module is taken to have.
const FIRST_RATE: Tally = Tally { clicks: 1.0, exposure: 500.0 };
/// The rate follows about this many of the latest clicks.
const MEMORY: f64 = 200.0;
const GAPS_KEPT: usize = 1_000;

/// Times are in seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Tracking {
    rate: Tally,
    last_click: i64,
    /// Exposure since then, which joins the rate with the next click.
    exposure: f64,
    silence: Option<Silence>,
    /// The visits of these times lack their clicks. In order of their ends.
    gaps: Vec<Range<i64>>,
}

/// The traffic since the last click.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Silence {
    visits: Range<i64>,
    /// For each item, its click rate before the silence and the clicks that it has been due since.
    due: BTreeMap<ItemKey, (f64, f64)>,
    /// Stands in for `due` once the verdict is in, so that a long silence takes no more memory.
    broken: bool,
}

impl Default for Tracking {
    fn default() -> Tracking {
        Tracking { rate: FIRST_RATE, last_click: i64::MIN, exposure: 0.0, silence: None, gaps: Vec::new() }
    }
}

impl Tracking {
    /// `so_far` is the item's own record. One that has never done as well as the module is not expected to now.
    pub fn observe_exposure(&mut self, item: ItemKey, so_far: impl Fn() -> Showings, visited: i64, exposure: f64) {
        self.exposure += exposure;
        if visited > self.last_click {
            let new = || Silence { visits: visited..visited, due: BTreeMap::new(), broken: false };
            let silence = self.silence.get_or_insert_with(new);
            silence.visits.end = silence.visits.end.max(visited + 1);
            if !silence.broken {
                let usual = self.rate.clicks / self.rate.exposure;
                let own = |so_far: Showings| (so_far.clicks as f64 + 0.25) / (so_far.showings as f64 + usual.recip());
                let (rate, due) = silence.due.entry(item).or_insert_with(|| (own(so_far()).min(usual), 0.0));
                *due += *rate * exposure;
            }
        }
    }

    /// Ends the silence. If it was a fault, and not just clicks sent in a late batch, gives the gap that it leaves.
    pub fn observe_clicks(&mut self, visited: i64, arrived: i64, clicks: f64, delay: &Delay) -> Option<Range<i64>> {
        let broken = self.broken_since(delay).map(|since| since..visited);
        if broken.is_none() {
            self.rate = (self.rate + Tally { clicks, exposure: self.exposure }) * (-clicks / MEMORY).exp();
        }
        (self.last_click, self.exposure, self.silence) = (arrived, 0.0, None);
        broken.filter(|gap| gap.end - gap.start >= SHORTEST_SILENCE)
    }

    /// The first visit since the last click. Nothing from then on should be settled, as it may have to be taken back.
    pub fn silent_since(&self) -> Option<i64> {
        self.silence.as_ref().map(|silence| silence.visits.start)
    }

    pub fn broken_since(&self, delay: &Delay) -> Option<i64> {
        let silence = self.silence.as_ref()?;
        let lasted = silence.visits.end - silence.visits.start;
        let long = || lasted >= SHORTEST_SILENCE && lasted >= 2 * delay.seconds_for(0.95);
        let unlikely = || {
            let spread_out: f64 = silence.due.values().map(|(_, due)| due.min(MOST_AN_ITEM)).sum();
            self.exposure * self.rate.clicks / self.rate.exposure >= MISSING_CLICKS
                && spread_out >= (MISSING_CLICKS / 2.0).min(MOST_AN_ITEM * silence.due.len() as f64)
        };
        (silence.broken || long() && unlikely()).then_some(silence.visits.start)
    }

    /// Whether it was broken at the last settling, and no click has come since.
    pub fn is_known_broken(&self) -> bool {
        self.silence.as_ref().is_some_and(|silence| silence.broken)
    }

    /// For going through past traffic again.
    pub fn gaps_alone(&self) -> Tracking {
        Tracking { gaps: self.gaps.clone(), ..Tracking::default() }
    }

    pub fn settle(&mut self, delay: &Delay) {
        let broken = self.broken_since(delay).is_some();
        if let Some(silence) = self.silence.as_mut().filter(|_| broken) {
            silence.broken = true;
            silence.due.clear();
        }
    }

    /// Gaps that overlap become one.
    pub fn add_gap(&mut self, mut gap: Range<i64>) {
        for other in
            self.gaps.extract_if(.., |other| other.start <= gap.end && gap.start <= other.end).collect::<Vec<_>>()
        {
            gap = gap.start.min(other.start)..gap.end.max(other.end);
        }
        self.gaps.insert(self.gaps.partition_point(|other| other.end < gap.end), gap);
        self.gaps.drain(..self.gaps.len().saturating_sub(GAPS_KEPT));
    }

    pub fn in_gap(&self, visited: i64) -> bool {
        self.gaps.iter().rev().take_while(|gap| visited < gap.end).any(|gap| gap.start <= visited)
    }

    pub fn gaps(&self) -> &[Range<i64>] {
        &self.gaps
    }
}
