//! How often each hypothesis holds among a module's items, and how much exposure they get.

use std::array;
use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::filter::HYPOTHESES;

/// A number for each hypothesis.
pub(super) type Weights = [f64; HYPOTHESES];

const MOST_DEPARTED: usize = 256;
const FEWEST_LIVES: usize = 8;

/// The even start counts for this many items, so no hypothesis is ever ruled out.
const START_ITEMS: f64 = 3.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Prior {
    pub weights: Weights,
    /// The latest items to leave.
    departed: VecDeque<Departed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Departed {
    likelihoods: Weights,
    exposure: f64,
}

impl Default for Prior {
    fn default() -> Prior {
        Prior { weights: [1.0 / HYPOTHESES as f64; HYPOTHESES], departed: VecDeque::new() }
    }
}

impl Prior {
    pub fn remember(&mut self, likelihoods: Weights, exposure: f64) {
        if self.departed.len() == MOST_DEPARTED {
            self.departed.pop_front();
        }
        self.departed.push_back(Departed { likelihoods, exposure });
    }

    /// The quartiles of what items went on to get after `so_far`. With few to go by, a range about as much again.
    pub fn usual_exposure_to_come(&self, so_far: f64) -> (f64, f64) {
        let mut more: Vec<f64> =
            self.departed.iter().map(|item| item.exposure - so_far).filter(|&more| more > 0.0).collect();
        if more.len() < FEWEST_LIVES {
            return (0.5 * so_far, 3.0 * so_far);
        }
        let quarter = more.len() / 4;
        let (_, &mut least, above) = more.select_nth_unstable_by(quarter, f64::total_cmp);
        (least, *above.select_nth_unstable_by(2 * quarter - 1, f64::total_cmp).1)
    }

    /// A few rounds of EM. The evidence changes little between calls, so each goes on from the last.
    pub fn refit(&mut self, live: &[Weights]) {
        let items = START_ITEMS + (live.len() + self.departed.len()) as f64;
        for _ in 0..3 {
            let mut counts = [START_ITEMS / HYPOTHESES as f64; HYPOTHESES];
            for likelihoods in live.iter().chain(self.departed.iter().map(|item| &item.likelihoods)) {
                counts.iter_mut().zip(posterior(&self.weights, likelihoods)).for_each(|(count, share)| *count += share);
            }
            self.weights = counts.map(|count| count / items);
        }
    }
}

pub(super) fn posterior(prior: &Weights, likelihoods: &Weights) -> Weights {
    let joint: Weights = array::from_fn(|at| prior[at] * likelihoods[at]);
    let scale = joint.iter().sum::<f64>().recip();
    joint.map(|weight| weight * scale)
}
