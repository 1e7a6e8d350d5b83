//! Works out what a site would have remembered of its users, for a log that does not say.

use std::io;

use masthead_engine::config::NamedPolicy;
use masthead_engine::keys::ModuleKey;
use masthead_engine::users::{Deed, INTERESTS};
use masthead_engine::{Config, Policy, Site};

use super::log::Log;
use super::pools::Pools;
use super::row::Row;
use super::stretch::Stretch;
use super::visits::{Detail, Visits};

/// Gives each visit its user's past clicks and interests, from the log's earlier clicks alone. They are the same
/// under every policy, so this is done once.
pub fn fill_in(log: &mut Log, pools: &Pools, config: &Config, detail: Detail) -> io::Result<()> {
    let lacks_clicks = detail >= Detail::Visits && !log.columns.past_clicks;
    let lacks_interests = detail == Detail::Features && log.columns.features.iter().all(|(name, _)| name != INTERESTS);
    if !log.columns.user || !(lacks_clicks || lacks_interests) {
        return Ok(());
    }
    let idle = NamedPolicy { name: String::new(), policy: Policy::Random };
    let mut site = Site::new(config.clone().with_main_policy(idle).without_other_buckets(), log.span[0], 0);
    let (mut calendar, modules) = (pools.calendar(log), log.module_keys());
    log.amend(|log, Stretch { rows, visits }| {
        let mut visits_met = 0;
        for instant in rows.chunk_by(|a, b| a.time == b.time) {
            let now = instant[0].time;
            pools.uploads(log, calendar.advance(now), now, |change| site.change_items(change, now));
            for row in instant {
                // Visits are numbered in the order of their first rows.
                let is_first_row = row.visit == visits_met;
                visits_met += u32::from(is_first_row);
                let visit = visits.of(row);
                let Some(user) = visit.user.filter(|_| is_first_row) else { continue };
                let mut features = visits.features(visit).clone();
                let module = modules[log.listing(row).module as usize];
                let ranker = site.ranker_for_a_decision(now);
                ranker.add_interests(user, &mut features);
                let past_clicks = ranker.past_clicks(user, module, now);
                visits.amend(row, lacks_clicks.then_some(past_clicks), lacks_interests.then_some(&features));
            }
            remember(log, visits, &modules, instant.iter().filter(|row| row.click), &mut site);
        }
    })
}

/// Tells the site what the users of these rows were shown, and clicked. The log must have been read with its visits.
pub fn remember<'a>(
    log: &Log,
    visits: &Visits,
    modules: &[ModuleKey],
    rows: impl Iterator<Item = &'a Row>,
    site: &mut Site,
) {
    for (row, user) in rows.filter_map(|row| Some((row, visits.of(row).user?))) {
        let listing = log.listing(row);
        let (module, shown) = (modules[listing.module as usize], [(row.slot, listing.key)][..].into());
        site.remember(Deed { user, time: row.time, module, shown, click: row.click.then_some(listing.key) });
    }
}
