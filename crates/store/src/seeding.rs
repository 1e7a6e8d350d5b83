//! Fills a new data folder from elsewhere, with no server.

use std::sync::Arc;

use masthead_engine::{Config, Record, State, Time};

use crate::disk::Disk;
use crate::{Error, Keeper, Recovered, recover};

pub struct Seeding(Recovered);

impl Seeding {
    pub fn begin(disk: Arc<dyn Disk>, config: Config, start: Time) -> Result<Seeding, Error> {
        recover(disk, config, start).map(Seeding)
    }

    /// They are in order of time.
    pub fn add(&mut self, records: &[Record]) -> Result<(), Error> {
        self.0.writer.record_all(records, self.0.state.now())?;
        self.0.state.apply_all(records);
        Ok(())
    }

    /// Leaves a checkpoint, so that a server has nothing to read.
    pub fn finish(self) -> Result<State, Error> {
        let Recovered { mut state, mut writer, mut keeper } = self.0;
        state.publish(state.now());
        keeper.save(&Keeper::encode(&mut state), writer.settle())?;
        Ok(state)
    }
}
