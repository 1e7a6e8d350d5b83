//! Joins visits to their events, and gives a row for each item shown.

use std::borrow::Cow;

use foldhash::HashMap;
use masthead_engine::join::{Mark, Marks};
use masthead_engine::keys::{ItemKey, ModuleKey, PoolKey};
use masthead_engine::record::{Action, Chooser, Credit, Event, Slate, Visit, VisitId};
use masthead_engine::report::Gap;
use masthead_engine::trained::exported_id;
use masthead_engine::{State, record};
use masthead_tables::{Impression, Pool};

use super::survey::Survey;

pub(crate) struct Rows<'a> {
    state: &'a State,
    survey: &'a Survey,
    gaps: HashMap<ModuleKey, Vec<Gap>>,
    outcome_columns: HashMap<&'a str, usize>,
    /// The events of visits that have yet to be written.
    marks: HashMap<VisitId, Marks>,
    outcomes: HashMap<VisitId, Vec<Outcome>>,
    pools: HashMap<PoolKey, Pool>,
}

struct Outcome {
    module: ModuleKey,
    slot: u8,
    column: usize,
    value: f64,
}

impl<'a> Rows<'a> {
    pub(super) fn new(state: &'a State, survey: &'a Survey, outcomes: &'a [String]) -> Rows<'a> {
        Rows {
            state,
            survey,
            gaps: state.catalog().modules().map(|(key, _)| (key, state.gaps(key))).collect(),
            outcome_columns: outcomes.iter().map(String::as_str).zip(0..).collect(),
            marks: HashMap::default(),
            outcomes: HashMap::default(),
            pools: HashMap::default(),
        }
    }

    /// Every event of a visit must come here before the visit comes to [`Rows::of_visit`].
    pub fn add_event(&mut self, event: &Event) {
        self.marks.entry(event.visit).or_default().recall(event);
        if let Action::Outcome { module, spot, name, value } = &event.action
            && let Some(&column) = self.outcome_columns.get(name.as_str())
        {
            self.outcomes.entry(event.visit).or_default().push(Outcome {
                module: *module,
                slot: spot.slot,
                column,
                value: *value,
            });
        }
    }

    pub fn begin_segment(&mut self) {
        self.pools.clear();
    }

    pub fn add_pool(&mut self, pool: &record::Pool) {
        self.pools.insert(pool.key, Pool::new(&pool.items));
    }

    /// Call it once for each visit. The rows have no features, which are the visit's.
    pub fn of_visit(
        &mut self,
        visit: &Visit,
        mut take: impl FnMut(&Impression<'_>) -> masthead_tables::Result<()>,
    ) -> masthead_tables::Result<()> {
        let marks = self.marks.remove(&visit.id).unwrap_or_default();
        let mut outcomes = self.outcomes.remove(&visit.id).unwrap_or_default();
        for (click, Credit { name, value, .. }) in self.survey.credits.get(&visit.id).into_iter().flatten() {
            let outcome = |&column| Outcome { module: click.module, slot: click.spot.slot, column, value: *value };
            outcomes.extend(self.outcome_columns.get(name.as_str()).map(outcome));
        }
        // The letter keeps spreadsheets from taking a hash for a number.
        let id = format!("v{:08x}-{}", visit.id.run, visit.id.number);
        let user = visit.user.map(exported_id);
        for (index, slate) in (0..).zip(&visit.slates) {
            let pool = self.pool_of(slate);
            let shared = Impression {
                visit: Some(&id),
                user: user.as_deref(),
                module: self.state.catalog().module(slate.module).map(|module| module.id.as_str()),
                pool: pool.as_ref(),
                bucket: self.state.bucket_names().get(&visit.bucket).map(String::as_str),
                past_clicks: slate.past_clicks,
                click_other: marks.has(Mark::ClickOther),
                gap: self
                    .gaps
                    .get(&slate.module)
                    .is_some_and(|gaps| gaps.iter().any(|gap| gap.contains(visit.id.time))),
                ..Impression::new(visit.id.time, "", false)
            };
            let shown =
                (1..).zip(&slate.placements).filter(|(slot, _)| !slate.wait_for_views || marks.show(index, *slot));
            for (slot, placement) in shown {
                let mut values = Vec::new();
                for outcome in outcomes.iter().filter(|outcome| (outcome.module, outcome.slot) == (slate.module, slot))
                {
                    values.resize(values.len().max(outcome.column + 1), None);
                    values[outcome.column] = Some(values[outcome.column].unwrap_or(0.0) + outcome.value);
                }
                let unknown = || format!("unknown-{:016x}", placement.item.0).into();
                let item = self.survey.item_ids.get(&placement.item).map_or_else(unknown, Cow::from);
                let click = marks.has(Mark::Click { slate: index, slot });
                let ruled = placement.chooser != Chooser::Policy;
                let own_pool = ruled.then(|| Pool::new([&*item]));
                let row = Impression {
                    ruled,
                    pool: own_pool.as_ref().or(shared.pool),
                    slot: slot.into(),
                    item: &item,
                    click,
                    propensity: placement.propensity.map(|propensity| propensity.in_slot),
                    propensity_given_above: placement.propensity.map(|propensity| propensity.given_above),
                    propensity_across_buckets: placement.propensity.map(|propensity| propensity.across_buckets),
                    outcomes: &values,
                    ..shared
                };
                take(&row)?;
            }
        }
        Ok(())
    }

    /// What the policy chose among.
    fn pool_of(&self, slate: &Slate) -> Option<Pool> {
        let pool = self.pools.get(&slate.pool?)?;
        let ruled: Vec<_> =
            slate.placements.iter().filter(|own| own.chooser != Chooser::Policy).map(|own| own.item).collect();
        let is_open = |id: &&String| ruled.is_empty() || !ruled.contains(&ItemKey::of(id));
        Some(match &slate.eligible {
            None if ruled.is_empty() => pool.clone(),
            None => Pool::new(pool.ids().iter().filter(is_open)),
            Some(eligible) => Pool::new(eligible.iter().map(|&index| &pool.ids()[usize::from(index)]).filter(is_open)),
        })
    }
}
