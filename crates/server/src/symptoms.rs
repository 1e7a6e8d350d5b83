//! Signs of a mistaken set-up that never reach the journal. They are gathered in memory, for the health checks.

use foldhash::HashMap;
use masthead_engine::keys::{ItemKey, ModuleKey};
use masthead_engine::record::VisitId;
use masthead_engine::{Span, Time};
use parking_lot::Mutex;

/// A share follows about this many of the latest cases.
const MEMORY: f64 = 500.0;
/// No sender retries so often, so a click that comes this many times is many readers'.
const MOST_COPIES: u32 = 10;
const COPIED_CLICKS_KEPT: usize = 1_024;
const CACHING_IS_TOLD_FOR: Span = Span::hours(1);

#[derive(Default)]
pub(crate) struct Symptoms(Mutex<HashMap<ModuleKey, Signs>>);

#[derive(Clone, Default)]
pub(crate) struct Signs {
    /// Among visits without a key, those past their client's allowance.
    pub uncounted: Share,
    /// Among the links and ids that pages offer, those of no live item.
    pub unknown: Share,
    pub unknown_example: Option<String>,
    copies: HashMap<(VisitId, ItemKey), u32>,
    last_cached: Option<Time>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Share {
    hits: f64,
    pub cases: f64,
}

impl Share {
    fn add(&mut self, hits: usize, cases: usize) {
        let kept = (MEMORY / self.cases).min(1.0);
        *self = Share { hits: self.hits * kept + hits as f64, cases: self.cases * kept + cases as f64 };
    }

    pub fn share(self) -> f64 {
        self.hits / self.cases.max(1.0)
    }
}

impl Signs {
    pub fn has_cached_token(&self, now: Time) -> bool {
        self.last_cached.is_some_and(|time| now < time + CACHING_IS_TOLD_FOR)
    }
}

/// Each takes only a module that exists, which bounds what is kept.
impl Symptoms {
    pub fn note_public_visit(&self, module: ModuleKey, is_counted: bool) {
        self.0.lock().entry(module).or_default().uncounted.add((!is_counted).into(), 1);
    }

    pub fn note_candidates(&self, module: ModuleKey, offered: usize, unknown: &[&str]) {
        let mut modules = self.0.lock();
        let signs = modules.entry(module).or_default();
        signs.unknown.add(unknown.len(), offered);
        if let Some(example) = unknown.first() {
            signs.unknown_example = Some(format!("{example:.120}"));
        }
    }

    pub fn note_duplicate_click(&self, module: ModuleKey, click: (VisitId, ItemKey), now: Time) {
        let mut modules = self.0.lock();
        let Signs { copies, last_cached, .. } = modules.entry(module).or_default();
        if copies.len() >= COPIED_CLICKS_KEPT {
            copies.clear();
        }
        let count = copies.entry(click).or_default();
        *count = count.saturating_add(1);
        if *count >= MOST_COPIES {
            *last_cached = Some(now);
        }
    }

    pub fn with<T>(&self, module: ModuleKey, read: impl FnOnce(&Signs) -> T) -> T {
        read(self.0.lock().entry(module).or_default())
    }
}
