//! Gives every row a propensity that can be trusted, and finds the rows that were served at random.

use foldhash::HashMap;
use masthead_engine::{Config, Policy};

use super::log::Log;
use super::pools::Pools;

/// Leaves out the rows whose propensity is unknown. Without any propensities, a random bucket's can still be told.
pub fn keep_usable_rows(log: &mut Log, config: &Config, warnings: &mut Vec<String>) {
    let (before, named_random) = (log.rows.len(), named_random(log, config));
    let which = if log.has_propensities {
        log.rows.retain(|row| !row.propensity.is_nan());
        "that have no propensity"
    } else if named_random.contains(&true) {
        log.rows.retain(|row| named_random[row.bucket as usize]);
        "that are outside the random bucket, since the log has no propensities"
    } else {
        return;
    };
    if log.rows.len() < before {
        warnings.push(format!("left out {} rows {which}", before - log.rows.len()));
    }
}

/// Fills in the propensities of a log that has none, if it is uniform. Returns whether each bucket is.
pub fn settle(log: &mut Log, pools: &Pools, config: &Config, warnings: &mut Vec<String>) -> Result<Vec<bool>, String> {
    let named_random = named_random(log, config);
    if log.has_propensities {
        return Ok(uniform_buckets(log, pools)
            .into_iter()
            .zip(named_random)
            .map(|(looks, named)| looks || named)
            .collect());
    }
    if !named_random.contains(&true) {
        if let Some(sign) = sign_of_choice(log, pools) {
            return Err(format!(
                "the log has no propensities and was not served uniformly at random ({sign}), so any estimate would \
                 be biased; name their column with --column propensity=NAME, or keep only the random rows"
            ));
        }
        warnings.push(
            "the log has no propensities; its items are shown about equally often, so it was taken to be served \
             uniformly at random. If it was not, the estimates are biased"
                .into(),
        );
    }
    let mut calendar = pools.calendar(log);
    for index in 0..log.rows.len() {
        log.rows[index].propensity = 1.0 / calendar.pool_size(log, &log.rows[index]) as f64;
    }
    Ok(vec![true; named_random.len()])
}

fn named_random(log: &Log, config: &Config) -> Vec<bool> {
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
    for row in log.rows.iter().step_by(log.rows.len().div_ceil(ROWS_CHECKED)) {
        let size = calendar.pool_size(log, row) as f32;
        let (rows, uniform) = &mut counts[row.bucket as usize];
        *rows += 1;
        *uniform += u32::from((row.choices() - size).abs() <= 0.2 * size);
    }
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
    let members: usize = log.rows.iter().map(|row| calendar.pool_size(log, row)).sum();
    if members == log.rows.len() {
        return Some("it shows one item at a time".into());
    }
    // An irrational step does not fall in with the slots of a visit.
    let share = MEMBERS_CHECKED as f64 / members as f64;
    let sample = log.rows.iter().enumerate().filter(|(at, _)| (*at as f64 * std::f64::consts::SQRT_2).fract() < share);
    let mut cells: HashMap<(u32, u8), (f64, f64)> = HashMap::default();
    let mut calendar = pools.calendar(log);
    for (_, row) in sample {
        let chance = 1.0 / calendar.pool_size(log, row) as f64;
        let expect = |listing: &u32| cells.entry((*listing, row.slot)).or_default().1 += chance;
        match log.pool(row) {
            Some(pool) => pool.iter().for_each(expect),
            None => calendar.live(log.listing(row).module).iter().for_each(expect),
        }
        cells.entry((row.listing, row.slot)).or_default().0 += 1.0;
    }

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
