//! Disjoint LinUCB for a site that has no model yet.

use masthead_models::regression::{Correction, Noise};
use smallvec::SmallVec;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Directions, Offset, Regression, merge};
use crate::features::Value;
use crate::segmentation::Encoder;
use crate::trained::{Encoders, Entry, Fit, ItemWords, Link, Trained};
use crate::{Features, Span};

/// With the bias, an item's covariance takes 16 KiB.
const WIDTH: usize = 63;
/// The prior, whose spreads are shares of this rate.
const CLICK_RATE: f64 = 0.02;
const BIAS_SPREAD: f64 = 0.7;
const SLOPE_SPREAD: f64 = 0.15;
/// In this time a bias gains as much variance as it started with.
const DRIFT: Span = Span::hours(48);

impl Trained {
    /// LinUCB that starts from nothing, on users' features hashed into 63 columns.
    pub fn untrained_linucb() -> Trained {
        let correction = Correction {
            noise: Noise::Gaussian(CLICK_RATE * (1.0 - CLICK_RATE)),
            contenders: vec![(WIDTH + 1, 0.0)],
            keeps_correlations: true,
            bias_mean: 0.0,
            bias_variance: (BIAS_SPREAD * CLICK_RATE).powi(2),
            slope_variance: (SLOPE_SPREAD * CLICK_RATE).powi(2),
            drift: DRIFT.as_seconds().recip(),
        };
        let fit = Regression {
            link: Link::Clicks,
            user_width: WIDTH,
            hashes_features: true,
            first_module_column: None,
            words: ItemWords::default(),
            offset: Offset::Constant(CLICK_RATE),
            directions: Directions::Terms(WIDTH),
            correction,
            learns: true,
            known: Vec::new(),
        };
        let none = || Encoder::from(Vec::new());
        Trained {
            kind: "linucb".into(),
            serves_live: true,
            until: None,
            encoders: Encoders { user: none(), item: none(), observation: none() },
            users: [].into_iter().collect(),
            user_ids: Vec::new(),
            items: [].into_iter().collect(),
            modules: Vec::new(),
            fit: fit.into(),
        }
    }
}

/// The user's row, if `fit` hashes features. A number's scale is unknown, so it is a label for its half-octave.
pub(in crate::trained) fn hashed_row(fit: &Fit, features: &Features) -> Option<SmallVec<Entry, 64>> {
    let Fit::Regression(fit) = fit else { return None };
    let (width, mut row) = (fit.hashes_features.then_some(fit.user_width as u64)?, SmallVec::new());
    for (name, value) in features.iter() {
        let seed = xxh3_64(name.as_bytes());
        let mut add = |label: &[u8]| row.push(((xxh3_64_with_seed(label, seed) % width) as u32, 1.0));
        match value {
            Value::Number(0.0) => {}
            // The sign, the exponent and the first bit of the fraction.
            Value::Number(number) => add(&(number.to_bits() >> 51).to_le_bytes()),
            Value::Category(label) => add(label.as_bytes()),
            Value::Set(labels) => labels.iter().for_each(|label| add(label.as_bytes())),
        }
    }
    merge(&mut row);
    Some(row)
}
