//! One message of a cluster's stream.

use std::ops::Range;
use std::sync::Arc;

use masthead_engine::Time;
use masthead_engine::record::{Pool, Visit};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::envelope::Format;
use crate::intake::Demand;

const FORMAT: Format = Format { magic: *b"MASTSUBM", version: 1 };

/// What a node's intake has gathered. Its visits may be sent again, and its demands never are.
#[derive(Serialize, Deserialize)]
pub(crate) struct Submission {
    pub cluster: u64,
    pub run: u32,
    /// Among those of its run, by which the sender finds who is waiting for it.
    pub number: u64,
    pub time: Time,
    /// Those that the visits name.
    pub pools: Vec<Arc<Pool>>,
    pub visits: Vec<Visit>,
    /// When the node turned events or visits away.
    pub outage: Option<Range<Time>>,
    pub demands: Vec<Demand>,
}

impl Submission {
    pub fn new(cluster: u64, run: u32, number: u64, time: Time) -> Submission {
        Submission {
            cluster,
            run,
            number,
            time,
            pools: Vec::new(),
            visits: Vec::new(),
            outage: None,
            demands: Vec::new(),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        lz4_flex::block::compress_prepend_size(&FORMAT.wrap(self))
    }

    pub fn decode(bytes: &[u8], sequence: u64) -> Result<Submission, Error> {
        let plain = lz4_flex::block::decompress_size_prepended(bytes).unwrap_or_default();
        FORMAT.unwrap(&plain, Default::default()).map_err(|error| {
            let cause =
                if matches!(error, Error::NewerFormat { .. }) { "needs a newer Masthead" } else { "is damaged" };
            Error::Cluster(format!("message {sequence} of the cluster's stream {cause}"))
        })
    }
}
