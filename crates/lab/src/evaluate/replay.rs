//! Runs one policy through a log, in the engine that would serve it.

use masthead_engine::catalog::{Edit, ItemsChange};
use masthead_engine::config::{Bucket, NamedPolicy};
use masthead_engine::policy::{LearnFrom, Learning};
use masthead_engine::rank::seeded;
use masthead_engine::record::Spot;
use masthead_engine::{Config, Policy, Site, Span, Time};
use rand::RngExt;

use super::Estimator;
use super::calendar::Change;
use super::estimate::{Ratio, Sums};
use super::log::{Log, Row};
use super::pools::Pools;
use super::precision::Hits;

const ROWS_A_REPORT: u64 = 1 << 16;

pub struct Replay<'a> {
    pub log: &'a Log,
    pub pools: &'a Pools,
    /// For each of the log's buckets, whether it was served uniformly at random.
    pub random_buckets: &'a [bool],
    pub config: &'a Config,
    pub seed: u64,
    pub precision_at: &'a [u8],
}

#[derive(Default)]
pub struct Run {
    /// Every row, weighted by the policy's chance over the propensity.
    pub weighted: Sums,
    /// The rows on which a draw from the policy agreed with the log, weighted by one over the propensity.
    pub kept: Sums,
    pub hits: Hits,
    pub learnt_rows: usize,
}

impl Run {
    pub fn ratio<'a>(&'a self, estimator: Estimator, logged: &'a Sums) -> Ratio<'a> {
        match estimator {
            Estimator::Replay => Ratio::of(&self.kept),
            Estimator::Ips => Ratio { clicks: &self.weighted, rows: logged },
            Estimator::Snips => Ratio::of(&self.weighted),
        }
    }
}

impl Replay<'_> {
    pub fn logged(&self) -> Sums {
        let mut sums = Sums::default();
        self.log.rows.iter().for_each(|row| sums.add(row.group, row.weight.into(), row.click));
        sums
    }

    /// Scores the rows of each instant, and only then learns from them. `progress` is told of rows as they are done.
    pub fn run(&self, policy: Policy, progress: &dyn Fn(u64)) -> Run {
        let Replay { log, pools, .. } = *self;
        let config = self.site_config(policy);
        let (main, random) = (config.buckets[0].key(), config.buckets[1].key());
        let learn_from = if let Policy::Learning(learning) = policy { Some(learning.learn_from) } else { None };
        // Whatever teaches the policy, the engine learns the slots' weights from random rows.
        let wants_random_rows =
            learn_from.is_some_and(|from| from == LearnFrom::Random || log.rows.iter().any(|row| row.slot > 1));
        let wants_kept_rows = learn_from.is_some_and(|from| from != LearnFrom::Random);
        let wants_every_row = log.is_shared_with(policy);

        let mut site = Site::new(config, log.rows[0].time, self.seed);
        let mut calendar = pools.calendar(log);
        let modules = log.module_keys();
        let place = |row: &Row| {
            let listing = log.listing(row);
            (modules[listing.module as usize], Spot { slot: row.slot, item: listing.key })
        };
        // Every policy tosses the same coins, which sharpens their comparison.
        let mut coins = seeded(self.seed, [u64::MAX]);
        let mut run = Run { hits: Hits::at(self.precision_at), ..Run::default() };
        let (mut lessons, mut unreported) = (Vec::new(), 0);
        for instant in log.rows.chunk_by(|a, b| a.time == b.time) {
            let now = instant[0].time;
            self.upload(calendar.advance(now), &mut site, now);
            for row in instant {
                // Naming candidates is slow, and needless when they are all that is live and their order is unused.
                let candidates = pools.candidates.get(row.pool as usize).map(Vec::as_slice).filter(|pool| {
                    policy == Policy::Editorial || pool.len() < calendar.live(log.listing(row).module).len()
                });
                let (module, spot) = place(row);
                let ranker = site.ranker_for_a_decision(now);
                let chance_in = |slot| ranker.chance(module, &Default::default(), candidates, Spot { slot, ..spot });
                let chance = chance_in(spot.slot);
                run.hits.add(row, chance_in);
                let weight = f64::from(row.weight) / row.propensity;
                run.weighted.add(row.group, chance * weight, row.click);
                let kept = coins.random::<f64>() < chance;
                if kept {
                    run.kept.add(row.group, weight, row.click);
                }
                if wants_every_row || wants_kept_rows && kept {
                    lessons.push((row, main));
                    run.learnt_rows += 1;
                }
                if wants_random_rows && self.random_buckets[row.bucket as usize] {
                    lessons.push((row, random));
                    run.learnt_rows += usize::from(!wants_kept_rows);
                }
            }
            for (row, bucket) in lessons.drain(..) {
                let (module, spot) = place(row);
                site.observe(&masthead_engine::Lesson {
                    time: now,
                    module,
                    bucket,
                    user: None,
                    features: Default::default(),
                    past_clicks: None,
                    conduct: masthead_engine::interpretation::Conduct::of(row.click.then_some(spot.slot), false),
                    showings: smallvec::smallvec![(spot, row.click)],
                });
            }
            unreported += instant.len() as u64;
            if unreported >= ROWS_A_REPORT {
                progress(std::mem::take(&mut unreported));
            }
        }
        progress(unreported);
        run
    }

    /// A site whose main bucket has the policy and all the traffic, beside a random bucket that only teaches.
    fn site_config(&self, policy: Policy) -> Config {
        let mut config = self.config.clone();
        let policy = match policy {
            // Every row that is to teach it is put in its own bucket, so that a random one does not count twice.
            Policy::Learning(learning) if learning.learn_from == LearnFrom::All => {
                Policy::Learning(Learning { learn_from: LearnFrom::Own, ..learning })
            }
            Policy::Learning(_) => policy,
            Policy::Random | Policy::Editorial => {
                // There is nothing to publish.
                config.epoch = Span::days(365);
                policy
            }
        };
        let named = |policy| NamedPolicy { name: String::new(), policy };
        let mut config = config.with_main_policy(named(policy)).without_other_buckets();
        config.buckets.push(Bucket { name: "random".into(), share: 0.0, policy: named(Policy::Random) });
        config
    }

    /// Items reach the engine as they start, so that its catalog stays as small as a live site's.
    #[inline]
    fn upload(&self, changes: &[Change], site: &mut Site, now: Time) {
        if changes.is_empty() {
            return;
        }
        let item = |change: &Change| &self.pools.items[change.listing as usize];
        let module = |change: &Change| &self.log.modules.values[change.module as usize];
        let mut started: Vec<_> = changes.iter().filter(|change| change.starts && item(change).is_live(now)).collect();
        started.sort_by_key(|change| module(change));
        for together in started.chunk_by(|a, b| a.module == b.module) {
            let edit = Edit::Put(together.iter().map(|change| item(change).clone()).collect());
            site.change_items(ItemsChange { module: module(together[0]).clone(), edit }, now);
        }
    }
}
