//! Runs one policy through a log, in the engine that would serve it.

use std::sync::Arc;

use masthead_engine::config::{Bucket, NamedPolicy, Recipe};
use masthead_engine::installed::Installed;
use masthead_engine::policy::{LearnFrom, Learning};
use masthead_engine::{Config, Features, Policy, Span, Time};

use super::log::{Log, Scope};
use super::needs::detail;
use super::pools::Pools;
use super::recall::remember;
use super::row::Row;
use super::scores::{Measures, Scores};
use super::sheet::Sheet;
use super::stretch::Stretch;
use super::teacher::{RANDOM_BUCKET, Teacher};
use super::visits::Detail;
use crate::workshop::{Deployment, Error};

const ROWS_A_REPORT: usize = 1 << 14;

pub struct Replay<'a> {
    pub log: &'a Log,
    pub pools: &'a Pools,
    /// For each of the log's buckets, whether it was served uniformly at random.
    pub random_buckets: &'a [bool],
    pub config: &'a Config,
    pub measures: Measures<'a>,
}

pub struct Run<'a> {
    pub scores: Scores<'a>,
    /// For a sheet, those of visits for which it has a number.
    pub learnt_rows: usize,
    /// The model that gave the policy its segments at the end.
    pub model: Option<Arc<Installed>>,
    /// Whether its trained model was in service by then.
    pub has_trained: bool,
    /// Whether that came from a file which does not say when its observations were made.
    pub is_undated: bool,
}

impl<'a> Replay<'a> {
    /// Scores the rows of each instant, and only then learns from them. `progress` is told of rows as they are done.
    pub fn run(&self, policy: Policy, progress: &dyn Fn(u64)) -> Result<Run<'a>, Error> {
        let Replay { log, pools, measures, .. } = *self;
        let segments = policy.learning().and_then(|learning| learning.segments);
        let mut deployment = Deployment::new(site_config(self.config, policy), log.span[0], measures.seed)?;
        let trained = policy.learning().and_then(|learning| learning.trained);
        let given = trained.and_then(|key| deployment.site.state(log.span[0]).models().get(&key));
        given.map_or(Ok(()), |model| check_unseen(model, log, measures.scope))?;
        let is_undated = given
            .and_then(|model| model.trained())
            .is_some_and(|own| own.until.is_none() && !own.items.keys().is_empty());
        let (mut calendar, modules, mut scores) = (pools.calendar(log), log.module_keys(), Scores::new(measures));
        let (knows_visitors, nobody) = (detail(policy) == Detail::Features, Features::default());
        let deepest_precision = measures.precision_at.iter().copied().max().unwrap_or(1);
        let (mut learnt_rows, mut unreported) = (0, 0);
        for stretch in log.stretches() {
            let Stretch { rows, visits } = &*stretch;
            let mut teacher = Teacher::new(log, visits, self.random_buckets, policy);
            for instant in rows.chunk_by(|a, b| a.time == b.time) {
                let now = instant[0].time;
                pools.uploads(log, calendar.advance(now), now, |change| deployment.site.change_items(change, now));
                deployment.keep_up(now)?;
                for slate in instant.chunk_by(|a, b| share_a_slate(log, knows_visitors, a, b)) {
                    let (first, module) = (&slate[0], log.listing(&slate[0]).module);
                    // Naming candidates is slow, and needless when they are all that is live and their order is unused.
                    let candidates = (pools.candidates.get(first.pool as usize).map(Vec::as_slice))
                        .filter(|pool| policy == Policy::Editorial || pool.len() < calendar.live(module).len());
                    let visit = knows_visitors.then(|| visits.of(first));
                    let visitor = visit.map_or((None, &nobody), |visit| (visit.user, visits.features(visit)));
                    let slots = slate.iter().map(|row| row.slot).fold(deepest_precision, u8::max).into();
                    let ranker = deployment.site.ranker_for_a_decision(now);
                    ranker.forecast(modules[module as usize], visitor, (candidates, slots), now, |forecast| {
                        for (at, row) in slate.iter().enumerate() {
                            let kept = scores.add(log, visits, &slate[..=at], &forecast);
                            let familiarity =
                                forecast.filter(|_| knows_visitors).map(|own| own.familiarity(log.listing(row).key));
                            teacher.note(row, familiarity.unwrap_or_default(), kept);
                        }
                    });
                    tell_now_and_then(progress, &mut unreported, slate.len());
                }
                if knows_visitors {
                    remember(log, visits, &modules, instant.iter(), &mut deployment.site);
                }
                teacher.teach(&mut deployment, now);
            }
            learnt_rows += teacher.learnt_rows;
        }
        progress(unreported as u64);
        let models = deployment.site.state(log.span[1]).models();
        let model = segments.and_then(|key| models.get(&key).cloned());
        Ok(Run {
            scores,
            learnt_rows,
            model,
            is_undated,
            has_trained: trained.is_some_and(|key| models.contains_key(&key)),
        })
    }

    /// Likewise for a policy that is a table, and learns nothing.
    pub fn follow(&self, sheet: &Sheet, progress: &dyn Fn(u64)) -> Run<'a> {
        let (log, knows_visitors) = (self.log, sheet.detail() > Detail::Rows);
        let (mut calendar, mut scores, mut covered, mut unreported) =
            (self.pools.calendar(log), Scores::new(self.measures), 0, 0);
        let mut latest = None;
        for stretch in log.stretches() {
            let Stretch { rows, visits } = &*stretch;
            for slate in rows.chunk_by(|a, b| a.time == b.time && share_a_slate(log, knows_visitors, a, b)) {
                let first = &slate[0];
                let case = (sheet.context(log, visits, first), first.pool, log.listing(first).module);
                if !calendar.advance(first.time).is_empty()
                    || latest.as_ref().is_some_and(|(before, _)| *before != case)
                {
                    latest = None;
                }
                let (_, ranking) = latest.get_or_insert_with(|| {
                    let mut pool = Vec::new();
                    calendar
                        .for_each_choice(log, first, |listing| pool.push(log.listings.values[listing as usize].key));
                    (case, sheet.rank(case.0, &pool))
                });
                (1..=slate.len()).for_each(|rows| _ = scores.add(log, visits, &slate[..rows], ranking));
                covered += slate.iter().filter(|row| ranking.has_any_number() && self.measures.scope.has(row)).count();
                tell_now_and_then(progress, &mut unreported, slate.len());
            }
        }
        progress(unreported as u64);
        Run { scores, learnt_rows: covered, model: None, has_trained: false, is_undated: false }
    }
}

/// For rows of one instant. The count of slates moves the engine's draws, so it must not hang on visits that only a rival needs.
#[inline]
fn share_a_slate(log: &Log, knows_visitors: bool, a: &Row, b: &Row) -> bool {
    (if knows_visitors { a.visit == b.visit } else { a.slot < b.slot })
        && (a.pool, log.listing(a).module) == (b.pool, log.listing(b).module)
}

#[inline]
fn tell_now_and_then(progress: &dyn Fn(u64), unreported: &mut usize, rows: usize) {
    *unreported += rows;
    if *unreported >= ROWS_A_REPORT {
        progress(std::mem::take(unreported) as u64);
    }
}

fn check_unseen(installed: &Installed, log: &Log, scope: Scope<'_>) -> Result<(), masthead_tables::Error> {
    let (Recipe::File(path), Some(model)) = (&installed.recipe, installed.trained()) else { return Ok(()) };
    let knows = |row: &Row| model.items.index(log.listing(row).key).is_some();
    let overlap = model.until.and_then(|until| overlap(log, scope, until, knows));
    overlap.map_or(Ok(()), |cause| Err(masthead_tables::Error::new(path, format_args!("this model {cause}"))))
}

/// A model that was trained on the rows that judge it, or on their future, would look better than it is.
pub fn overlap(log: &Log, scope: Scope<'_>, until: Time, knows: impl Fn(&Row) -> bool) -> Option<String> {
    let (mut is_flattered, mut first_later) = (false, None);
    log.for_each_row(|row| match row.time <= until {
        true => is_flattered |= scope.has(row) && knows(row),
        false => first_later = first_later.or(Some(row.time)),
    });
    let advice = match first_later {
        Some(later) => format!("score only the later ones, with --from {later}"),
        None => "the log has no later ones, so train it on an earlier part, or evaluate it on a later log".into(),
    };
    is_flattered.then(|| {
        format!("was trained on the log's items up to {until}, and rows up to then would flatter it; {advice}")
    })
}

/// A site whose main bucket has the policy and all the traffic, beside a random bucket that only teaches.
fn site_config(config: &Config, policy: Policy) -> Config {
    let mut config = Config { report_by: Vec::new(), ..config.clone() };
    let policy = match policy {
        // Every row that is to teach it is put in its own bucket, so that a random one does not count twice.
        Policy::Learning(learning) if learning.learn_from == LearnFrom::All => {
            Policy::Learning(Learning { learn_from: LearnFrom::Own, ..learning })
        }
        Policy::Learning(_) => policy,
        Policy::Random | Policy::Editorial | Policy::Related => {
            // There is nothing to publish.
            config.epoch = Span::days(365);
            policy
        }
    };
    let named = |policy| NamedPolicy { name: String::new(), policy };
    let mut config = config.with_main_policy(named(policy)).without_other_buckets();
    config.buckets.push(Bucket { name: RANDOM_BUCKET.into(), share: 0.0, policy: named(Policy::Random) });
    config
}
