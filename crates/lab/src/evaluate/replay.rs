//! Runs one policy through a log, in the engine that would serve it.

use std::sync::Arc;

use masthead_engine::config::{Bucket, NamedPolicy, Recipe};
use masthead_engine::installed::Installed;
use masthead_engine::policy::{LearnFrom, Learning};
use masthead_engine::rank::seeded;
use masthead_engine::{Config, Features, Policy, Span};
use rand::RngExt;

use super::log::{Log, Row};
use super::needs::detail;
use super::pools::Pools;
use super::recall::remember;
use super::scores::{Measures, Scores};
use super::teacher::{RANDOM_BUCKET, Teacher};
use super::visits::Detail;
use crate::workshop::{Deployment, Error};

const ROWS_A_REPORT: u64 = 1 << 16;

pub struct Replay<'a> {
    pub log: &'a Log,
    pub pools: &'a Pools,
    /// For each of the log's buckets, whether it was served uniformly at random.
    pub random_buckets: &'a [bool],
    pub config: &'a Config,
    pub seed: u64,
    pub measures: Measures<'a>,
}

pub struct Run {
    pub scores: Scores,
    pub learnt_rows: usize,
    /// The model that gave the policy its segments at the end.
    pub model: Option<Arc<Installed>>,
    /// Whether its trained model was in service by then.
    pub has_trained: bool,
}

impl Replay<'_> {
    /// Scores the rows of each instant, and only then learns from them. `progress` is told of rows as they are done.
    pub fn run(&self, policy: Policy, progress: &dyn Fn(u64)) -> Result<Run, Error> {
        let Replay { log, pools, .. } = *self;
        let segments = policy.learning().and_then(|learning| learning.segments);
        let mut deployment = Deployment::new(site_config(self.config, policy), log.rows[0].time, self.seed)?;
        let trained = policy.learning().and_then(|learning| learning.trained);
        let given = trained.and_then(|key| deployment.site.state(log.rows[0].time).models().get(&key));
        given.map_or(Ok(()), |model| check_unseen(model, log))?;
        let mut teacher = Teacher::new(log, self.random_buckets, policy);
        let mut calendar = pools.calendar(log);
        let modules = log.module_keys();
        // Every policy tosses the same coins, which sharpens their comparison.
        let mut coins = seeded(self.seed, [u64::MAX]);
        let mut scores = Scores::new(self.measures, log.scored().len());
        let (scored_from, mut unreported) = (log.scored()[0].time, 0);
        let (knows_visitors, nobody) = (detail(policy) == Detail::Features, Features::default());
        let deepest_precision = self.measures.precision_at.iter().copied().max().unwrap_or(1);
        let module_of = |row: &Row| log.listing(row).module;
        // The count of decisions moves the engine's draws, so it must not hang on visits that only a rival needs.
        let share_a_slate = |a: &Row, b: &Row| {
            (if knows_visitors { a.visit == b.visit } else { a.slot < b.slot })
                && (a.pool, module_of(a)) == (b.pool, module_of(b))
        };
        for instant in log.rows.chunk_by(|a, b| a.time == b.time) {
            let now = instant[0].time;
            pools.upload(log, calendar.advance(now), &mut deployment.site, now);
            deployment.keep_up(now)?;
            for slate in instant.chunk_by(share_a_slate) {
                let (first, module) = (&slate[0], module_of(&slate[0]));
                // Naming candidates is slow, and needless when they are all that is live and their order is unused.
                let candidates = (pools.candidates.get(first.pool as usize).map(Vec::as_slice))
                    .filter(|pool| policy == Policy::Editorial || pool.len() < calendar.live(module).len());
                let visit = knows_visitors.then(|| log.visits.of(first));
                let visitor = visit.map_or((None, &nobody), |visit| (visit.user, log.visits.features(visit)));
                let slots = slate.iter().map(|row| row.slot).fold(deepest_precision, u8::max).into();
                let ranker = deployment.site.ranker_for_a_decision(now);
                ranker.forecast(modules[module as usize], visitor, (candidates, slots), now, |forecast| {
                    for row in slate {
                        let item = log.listing(row).key;
                        let chance_in = |slot| forecast.map_or(0.0, |forecast| forecast.chance(item, slot));
                        let chance = chance_in(row.slot);
                        let kept = coins.random::<f64>() < chance;
                        if now >= scored_from {
                            scores.add(row, chance, kept, chance_in);
                        }
                        teacher.note(
                            row,
                            forecast.map(|forecast| forecast.familiarity(item)).unwrap_or_default(),
                            kept,
                        );
                    }
                });
            }
            if knows_visitors {
                remember(log, &modules, instant.iter(), &mut deployment.site);
            }
            teacher.teach(&mut deployment, now);
            unreported += instant.len() as u64;
            if unreported >= ROWS_A_REPORT {
                progress(std::mem::take(&mut unreported));
            }
        }
        progress(unreported);
        let models = deployment.site.state(log.rows[log.rows.len() - 1].time).models();
        let model = segments.and_then(|key| models.get(&key).cloned());
        let has_trained = trained.is_some_and(|key| models.contains_key(&key));
        Ok(Run { scores, learnt_rows: teacher.learnt_rows, model, has_trained })
    }
}

/// A model that was trained on the rows that judge it, or on their future, would look better than it is.
fn check_unseen(installed: &Installed, log: &Log) -> Result<(), masthead_tables::Error> {
    let (Recipe::File(path), Some(model)) = (&installed.recipe, installed.trained()) else { return Ok(()) };
    let Some(until) = model.until else { return Ok(()) };
    let early = log.scored().iter().take_while(|row| row.time <= until);
    if !early.clone().any(|row| model.items.index(log.listing(row).key).is_some()) {
        return Ok(());
    }
    let advice = match log.scored().get(early.count()) {
        Some(later) => format!("score only the later ones, with --from {}", later.time),
        None => "the log has no later ones, so train it on an earlier part, or evaluate it on a later log".into(),
    };
    let cause =
        format!("this model was trained on the log's items up to {until}, and rows up to then would flatter it");
    Err(masthead_tables::Error::new(path, format_args!("{cause}; {advice}")))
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
