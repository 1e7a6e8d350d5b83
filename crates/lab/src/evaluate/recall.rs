//! Works out what a site would have remembered of its users, for a log that does not say.

use masthead_engine::config::NamedPolicy;
use masthead_engine::users::INTERESTS;
use masthead_engine::{Config, Policy, Site};

use super::log::Log;
use super::pools::Pools;
use super::visits::Detail;

/// Gives each visit its user's past clicks and interests, from the log's earlier clicks alone. They are the same
/// under every policy, so this is done once.
pub fn fill_in(log: &mut Log, pools: &Pools, config: &Config, detail: Detail) {
    let lacks_clicks = detail >= Detail::Visits && !log.columns.past_clicks;
    let lacks_interests = detail == Detail::Features && log.columns.features.iter().all(|(name, _)| name != INTERESTS);
    if !log.columns.user || !(lacks_clicks || lacks_interests) {
        return;
    }
    let idle = NamedPolicy { name: String::new(), policy: Policy::Random };
    let mut site = Site::new(config.clone().with_main_policy(idle).without_other_buckets(), log.rows[0].time, 0);
    let (mut calendar, modules) = (pools.calendar(log), log.module_keys());
    let mut visits_met = 0;
    for instant in log.rows.chunk_by(|a, b| a.time == b.time) {
        let now = instant[0].time;
        pools.upload(log, calendar.advance(now), &mut site, now);
        for row in instant {
            // Visits are numbered in the order of their first rows.
            let is_first_row = row.visit == visits_met;
            visits_met += u32::from(is_first_row);
            let visit = log.visits.of(row);
            let Some(user) = visit.user.filter(|_| is_first_row) else { continue };
            let mut features = log.visits.features(visit).clone();
            let module = modules[log.listing(row).module as usize];
            let past_clicks = site.ranker_for_a_decision(now).recall(user, &mut features, [module].into_iter(), now);
            log.visits.amend(row, lacks_clicks.then_some(past_clicks[0]), lacks_interests.then_some(&features));
        }
        for (row, user) in
            instant.iter().filter(|row| row.click).filter_map(|row| Some((row, log.visits.of(row).user?)))
        {
            let listing = log.listing(row);
            site.remember_click(user, modules[listing.module as usize], listing.key, now);
        }
    }
}
