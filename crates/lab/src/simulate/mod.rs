//! Policies on simulated traffic.

mod delayed;
mod log;
mod play;
#[cfg(test)]
mod tests;
mod world;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use delayed::Delayed;
use log::Log;
use masthead_engine::config::NamedPolicy;
use masthead_engine::policy::{LearnFrom, Learning};
use masthead_engine::{Config, Item, Policy, Refusal};
use masthead_tables::ItemWriter;
pub use play::{Played, play};
use rayon::prelude::*;
use serde::Serialize;
use world::within;
pub use world::{Arrival, Reader, Response, Settings, Story, World};

use crate::workshop::{Deployment, Error};

/// Every simulation runs these, to measure lift against.
const BASELINES: [&str; 2] = ["editorial", "random"];
/// The limits of one policy's run, each of which is hours of work.
const MOST_ROWS: u64 = 10_000_000_000;
const MOST_ITEM_DAYS: u64 = 10_000_000;
const VISITS_A_PROGRESS_REPORT: u64 = 4_096;

/// Some policies, and the world that each will meet.
#[derive(Debug)]
pub struct Simulation {
    world: World,
    days: u64,
    seed: u64,
    /// For each policy, a config with it in the main bucket.
    deployments: Vec<Config>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PolicyResult {
    pub policy: String,
    pub visits: u64,
    pub rows: u64,
    pub clicks: u64,
    /// The sum of the true click probabilities of what was shown.
    pub expected_clicks: f64,
    /// The same sum, weighted by the mean seconds for which each item is read.
    pub expected_seconds: f64,
    /// Clicks a row.
    pub ctr: f64,
    pub expected_ctr: f64,
    /// In expected clicks: 0.25 is a quarter more.
    pub over_random: f64,
    pub over_editorial: f64,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    visits: u64,
    rows: u64,
    clicks: u64,
    expected_clicks: f64,
    expected_seconds: f64,
}

impl Simulation {
    /// Runs the policies named, or else the config's own, and after them the baselines.
    pub fn new(
        settings: Settings,
        days: u64,
        config: &Config,
        policies: &[String],
        seed: u64,
    ) -> Result<Simulation, Refusal> {
        let world = World::new(settings, seed)?;
        check_size(world.settings(), days)?;
        let own = policies.is_empty().then_some(&config.buckets[0].policy.name);
        let mut deployments = Vec::new();
        for name in policies.iter().chain(own).map(String::as_str).chain(BASELINES) {
            if deployments.iter().all(|deployment| policy_of(deployment) != name) {
                let deployment = config.policy(name).and_then(|policy| deploy(config, policy));
                deployments.push(deployment.map_err(|reason| Refusal::new("policy", reason))?);
            }
        }
        let policies = deployments.iter().flat_map(|config| &config.buckets).map(|bucket| &bucket.policy);
        for NamedPolicy { name, policy } in policies.filter(|_| world.settings().slots == 1) {
            if let Some(reason) = policy.unfit_for_one_slot() {
                return Err(Refusal::new("slots", format!("must be at least 2: policy `{name}` {reason}")));
            }
        }
        Ok(Simulation { world, days, seed, deployments })
    }

    /// Every item that the visits can meet, in order of publication.
    pub fn items(&self) -> impl Iterator<Item = Item> + use<> {
        let (mut world, visits, days) = (self.world.clone(), self.visits(), self.days);
        let last_visits = (1..=days).map(move |day| day * (visits / days) - 1);
        last_visits.flat_map(move |visit| world.publish(world.arrival(visit).time)).map(|story| story.item)
    }

    /// As [`Simulation::run`], and also writes the items. A mistake in either path leaves neither file.
    pub fn run_with_items(
        &self,
        log: Option<&Path>,
        items: Option<&Path>,
        progress: impl Fn(u64, u64) + Sync,
    ) -> Result<(Vec<PolicyResult>, Option<u64>), Error> {
        if let Some((log, items)) = log.zip(items) {
            crate::place::check_outputs([log], [items]).map_err(|cause| masthead_tables::Error::new(log, cause))?;
        }
        let mut writer = items.map(|path| ItemWriter::create(path, &Story::FEATURES)).transpose()?;
        if let Some(writer) = &mut writer {
            self.items().try_for_each(|item| writer.write(&item))?;
        }
        Ok((self.run(log, progress)?, writer.map(ItemWriter::finish).transpose()?))
    }

    /// Runs the policies in parallel, and writes the first one's traffic to `log`.
    ///
    /// `progress` is told how many visits are done, and of how many, over all policies.
    pub fn run(&self, log: Option<&Path>, progress: impl Fn(u64, u64) + Sync) -> Result<Vec<PolicyResult>, Error> {
        let mut logs: Vec<Option<Log>> = self.deployments.iter().map(|_| None).collect();
        logs[0] = log.map(|path| Log::create(path, &self.deployments[0])).transpose()?;
        let (done, total) = (AtomicU64::new(0), self.visits() * self.deployments.len() as u64);
        let progress = |visits| progress(done.fetch_add(visits, Relaxed) + visits, total);
        let runs = self.deployments.par_iter().zip(logs).with_max_len(1);
        let totals: Vec<_> = runs.map(|(config, log)| self.run_one(config, log, progress)).collect::<Result<_, _>>()?;

        let named = || self.deployments.iter().map(policy_of).zip(&totals);
        let [editorial, random] = BASELINES
            .map(|baseline| named().find(|(name, _)| *name == baseline).expect("baselines run").1.expected_clicks);
        let result =
            |(policy, &Totals { visits, rows, clicks, expected_clicks, expected_seconds }): (&str, _)| PolicyResult {
                policy: policy.into(),
                visits,
                rows,
                clicks,
                expected_clicks,
                expected_seconds,
                ctr: clicks as f64 / rows as f64,
                expected_ctr: expected_clicks / rows as f64,
                over_random: expected_clicks / random - 1.0,
                over_editorial: expected_clicks / editorial - 1.0,
            };
        Ok(named().map(result).collect())
    }

    fn visits(&self) -> u64 {
        self.days * self.world.settings().visits_a_day
    }

    fn run_one(&self, config: &Config, mut log: Option<Log>, progress: impl Fn(u64)) -> Result<Totals, Error> {
        let mut totals = Totals::default();
        play(
            self.world.clone(),
            Deployment::new(config.clone(), World::START, self.seed)?,
            self.visits(),
            |_, _| {},
            |played| {
                totals.visits += 1;
                for response in played.responses {
                    totals.rows += 1;
                    totals.clicks += u64::from(response.click.is_some());
                    totals.expected_clicks += response.chance;
                    totals.expected_seconds += response.chance * response.mean_seconds;
                }
                if totals.visits.is_multiple_of(VISITS_A_PROGRESS_REPORT) {
                    progress(VISITS_A_PROGRESS_REPORT);
                }
                log.as_mut().map_or(Ok(()), |log| log.write(&played).map_err(Error::from))
            },
        )?;
        progress(totals.visits % VISITS_A_PROGRESS_REPORT);
        log.map(Log::finish).transpose()?;
        Ok(totals)
    }
}

fn check_size(settings: &Settings, days: u64) -> Result<(), Refusal> {
    within("days", days, 1..=3_650)?;
    let module_days = days * settings.modules as u64;
    let sizes = [
        ("visits a day × slots", module_days * settings.visits_a_day * settings.slots as u64, MOST_ROWS),
        ("pool", module_days * settings.pool as u64, MOST_ITEM_DAYS),
    ];
    sizes.into_iter().find(|(_, size, limit)| size > limit).map_or(Ok(()), |(factors, size, limit)| {
        Err(Refusal::new("days", format!("days × modules × {factors} is {size}, and the limit is {limit}")))
    })
}

/// A policy that learns keeps the config's other buckets, as it would on a site. A baseline has all the traffic.
fn deploy(config: &Config, policy: NamedPolicy) -> Result<Config, String> {
    let shaping = policy.policy.learning().and_then(|learning| config.shapings.get(&learning.shaping?));
    if let Some(other) = shaping.map(|shaping| &shaping.measure.outcome).filter(|name| *name != play::SECONDS) {
        return Err(format!(
            "`{}` is shaped by `{other}`, and simulated readers have only `{}`",
            policy.name,
            play::SECONDS
        ));
    }
    // The site's own modules are not those of the world.
    let config = Config { modules: Default::default(), ..config.clone() }.with_main_policy(policy.clone());
    let Policy::Learning(Learning { learn_from, .. }) = policy.policy else {
        return Ok(config.without_other_buckets());
    };
    if config.buckets[0].share == 0.0 {
        return Err(format!("the config's buckets take all the traffic, and leave none for `{}`", policy.name));
    }
    if learn_from == LearnFrom::Random && config.buckets.iter().all(|bucket| bucket.policy.policy != Policy::Random) {
        return Err(format!("`{}` learns from the random bucket, and the config has none", policy.name));
    }
    Ok(config)
}

fn policy_of(deployment: &Config) -> &str {
    &deployment.buckets[0].policy.name
}
