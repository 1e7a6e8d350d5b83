//! Gives every row a propensity that can be trusted, and finds the rows that were served at random.

use std::io;

use foldhash::HashMap;
use masthead_engine::{Config, Policy};
use masthead_tables::Foreign;

use super::log::Log;
use super::pools::Pools;

/// Why a log's missing propensities cannot be filled in, if they cannot.
pub fn obstacle(log: &Log, pools: &Pools, config: &Config) -> Option<String> {
    if log.has_propensities || named_random(log, config).contains(&true) {
        return None;
    }
    if log.foreign == Some(Foreign::MindBehaviours) {
        return Some(
            "MIND has no propensities and no true positions, so it can train a model, and cannot judge a policy".into(),
        );
    }
    Some(format!(
        "the log has no propensities and was not served uniformly at random ({}), so any estimate would be biased; name \
         their column with --column propensity=NAME, or keep only the random rows",
        sign_of_choice(log, pools)?
    ))
}

/// Fills in the propensities of a log that has none and no [`obstacle`]. Returns whether each bucket is uniform.
pub fn settle(log: &mut Log, pools: &Pools, config: &Config, warnings: &mut Vec<String>) -> io::Result<Vec<bool>> {
    if log.has_propensities {
        return Ok(random_buckets(log, pools, config));
    }
    if !named_random(log, config).contains(&true) {
        warnings.push(
            "the log has no propensities; its items are shown about equally often, so it was taken to be served \
             uniformly at random. If it was not, the estimates are biased"
                .into(),
        );
    }
    let mut calendar = pools.calendar(log);
    log.amend(|log, stretch| {
        stretch.rows.iter_mut().for_each(|row| row.propensity = 1.0 / calendar.pool_size(log, row) as f64)
    })?;
    Ok(vec![true; log.buckets.values.len()])
}

/// For each bucket, whether its name or its propensities say that it was served uniformly at random.
pub fn random_buckets(log: &Log, pools: &Pools, config: &Config) -> Vec<bool> {
    uniform_buckets(log, pools)
        .into_iter()
        .zip(named_random(log, config))
        .map(|(looks, named)| looks || named)
        .collect()
}

pub fn named_random(log: &Log, config: &Config) -> Vec<bool> {
    let is_random = |name: &String| match config.buckets.iter().skip(1).find(|bucket| bucket.name == *name) {
        Some(bucket) => bucket.policy.policy == Policy::Random,
        None => name.eq_ignore_ascii_case("random"),
    };
    log.buckets.values.iter().map(is_random).collect()
}

/// The buckets in which nearly every propensity is one over the size of the pool, allowing for guessed pools.
fn uniform_buckets(log: &Log, pools: &Pools) -> Vec<bool> {
    const ROWS_CHECKED: usize = 100_000;
    let mut counts = vec![(0, 0); log.buckets.values.len()];
    let mut calendar = pools.calendar(log);
    let (step, mut skipped) = (log.len.div_ceil(ROWS_CHECKED), 0);
    log.for_each_row(|row| {
        if skipped == 0 {
            let size = calendar.pool_size(log, row) as f32;
            let (rows, uniform) = &mut counts[row.bucket as usize];
            *rows += 1;
            *uniform += u32::from((row.choices() - size).abs() <= 0.2 * size && !log.is_joint);
        }
        skipped = if skipped + 1 == step { 0 } else { skipped + 1 };
    });
    counts.into_iter().map(|(rows, uniform)| rows > 0 && 10 * uniform >= 9 * rows).collect()
}

/// Evidence that something chose the items: Pearson's test of how often each was in each slot, on a sample of rows.
fn sign_of_choice(log: &Log, pools: &Pools) -> Option<String> {
    const MEMBERS_CHECKED: usize = 10_000_000;
    /// In standard deviations.
    const SIGNIFICANT: f64 = 4.0;
    /// A relative spread of counts that guessed pools or dropped rows may cause.
    const HARMLESS: f64 = 0.05;

    let mut calendar = pools.calendar(log);
    let mut members = 0;
    log.for_each_row(|row| members += calendar.pool_size(log, row));
    if members == log.len {
        return Some("it shows one item at a time".into());
    }
    let (share, mut at) = (MEMBERS_CHECKED as f64 / members as f64, -1.0);
    let mut cells: HashMap<(u32, u8), (f64, f64)> = HashMap::default();
    let mut calendar = pools.calendar(log);
    log.for_each_row(|row| {
        at += 1.0;
        // An irrational step does not fall in with the slots of a visit.
        if (at * std::f64::consts::SQRT_2).fract() < share {
            let chance = 1.0 / calendar.pool_size(log, row) as f64;
            calendar.for_each_choice(log, row, |listing| cells.entry((listing, row.slot)).or_default().1 += chance);
            cells.entry((row.listing, row.slot)).or_default().0 += 1.0;
        }
    });

    let term = |(shown, expected): &(f64, f64)| (shown - expected).powi(2) / expected;
    let statistic: f64 = cells.values().map(term).sum();
    // Each term has a mean of at most 1 and, for a Poisson count, a variance of 2 + 1 / expected.
    let variance: f64 = cells.values().map(|(_, expected)| 2.0 + 1.0 / expected).sum();
    let rows: f64 = cells.values().map(|(shown, _)| shown).sum();
    let excess = statistic - cells.len() as f64;
    if excess < SIGNIFICANT * variance.sqrt() + SIGNIFICANT || excess < HARMLESS.powi(2) * rows {
        return None;
    }
    let ((listing, slot), (shown, expected)) = cells.iter().max_by(|a, b| term(a.1).total_cmp(&term(b.1)))?;
    let id = &log.listings.values[*listing as usize].id;
    Some(format!("item {id:?} is in slot {slot} {:.1} times as often as chance would put it there", shown / expected))
}
