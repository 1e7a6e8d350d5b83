//! Writes simulated visits as an impression table.

use std::path::Path;

use masthead_engine::Config;
use masthead_engine::features::Value;
use masthead_engine::keys::{BucketKey, PoolKey};
use masthead_engine::users::INTERESTS;
use masthead_tables::{FeatureKind, Impression, ImpressionColumns, ImpressionWriter, Pool, Result};

use super::{Played, Reader};

pub(super) struct Log {
    writer: ImpressionWriter,
    buckets: Vec<(BucketKey, String)>,
    /// Each module's latest pool, which is spelt out once for all of its rows.
    pools: Vec<Option<(PoolKey, Pool)>>,
}

impl Log {
    pub fn create(path: &Path, config: &Config) -> Result<Log> {
        let features = Reader::FEATURES.into_iter().chain([(INTERESTS, Value::Set(Vec::new()))]);
        let columns = ImpressionColumns {
            features: features.map(|(name, value)| (name.to_string(), FeatureKind::of(&value))).collect(),
            ..ImpressionColumns::of_visits()
        };
        let buckets = config.buckets.iter().map(|bucket| (bucket.key(), bucket.name.clone())).collect();
        Ok(Log { writer: ImpressionWriter::create(path, &columns)?, buckets, pools: Vec::new() })
    }

    pub fn write(&mut self, Played { arrival, ranked, responses }: &Played<'_>) -> Result<()> {
        let visit = &ranked.visit;
        let (id, user) = (format!("v{}", visit.id.number), arrival.reader.id());
        let bucket = self.buckets.iter().find(|(key, _)| *key == visit.bucket).map(|(_, name)| name.as_str());
        let mut shown = ranked.items.iter().zip(*responses);
        let features = self.writer.lay_out(Some(&visit.features))?;
        self.pools.resize(ranked.pools.len(), None);
        for ((slate, pool), latest) in visit.slates.iter().zip(&ranked.pools).zip(&mut self.pools) {
            latest.take_if(|(key, _)| *key != pool.key);
            let (_, members) = latest.get_or_insert_with(|| (pool.key, Pool::new(&pool.items)));
            for ((slot, placement), (item, response)) in (1..).zip(&slate.placements).zip(&mut shown) {
                let row = Impression {
                    visit: Some(&id),
                    user: user.as_deref(),
                    module: Some(&pool.module),
                    slot,
                    propensity: placement.propensity.map(|propensity| propensity.in_slot),
                    propensity_given_above: placement.propensity.map(|propensity| propensity.given_above),
                    propensity_across_buckets: placement.propensity.map(|propensity| propensity.across_buckets),
                    pool: Some(members),
                    bucket,
                    past_clicks: slate.past_clicks,
                    click_other: arrival.click_other.is_some(),
                    ..Impression::new(arrival.time, &item.id, response.click.is_some())
                };
                self.writer.write_with(&row, &features)?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<u64> {
        self.writer.finish()
    }
}
