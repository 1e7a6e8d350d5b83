//! When to drop an item with a Gamma belief for one that is sure to get one click for each unit of exposure.
//!
//! Exposure raises the belief's rate and a click raises its shape by 1, so each shape has a rate at which to stop, and
//! there the index is 1. Between two such rates nothing is decided, and values pass back through a negative-binomial
//! sum. Walking down from shape to shape thus needs no grid in time.

use crate::bandits::normal::positive_part;

#[derive(Clone, Copy)]
pub(super) enum Future {
    /// All exposure counts alike until it runs out.
    Ending,
    /// Exposure counts for exponentially less.
    Discounted,
}

/// The bonus at which `shape` stops, and the clicks that it then expects, if `exposure` is to come at `rate`.
pub(super) fn solve(future: Future, shape: f64, rate: f64, exposure: f64) -> (f64, f64) {
    let problem = Problem { future, shape, rate, exposure };
    let mut stage = problem.last_stage();
    loop {
        let stop = problem.next_stop(&stage);
        if stage.fewest_clicks == 1 {
            return (stop - shape, shape / stop * problem.left(stop));
        }
        stage = problem.back_to(stop, &stage);
    }
}

struct Problem {
    future: Future,
    shape: f64,
    rate: f64,
    exposure: f64,
}

/// What the item is worth beyond the sure one when its belief has reached `rate`.
struct Stage {
    rate: f64,
    /// With fewer, it has been dropped.
    fewest_clicks: usize,
    /// From `fewest_clicks` up to so many that it will never be dropped.
    values: Vec<f64>,
}

impl Problem {
    /// The exposure to come, at its present worth.
    fn left(&self, rate: f64) -> f64 {
        match self.future {
            Future::Ending => (self.rate + self.exposure - rate).max(0.0),
            Future::Discounted => self.exposure,
        }
    }

    /// The present worth of what lies `wait` ahead.
    fn worth(&self, wait: f64) -> f64 {
        match self.future {
            Future::Ending => 1.0,
            Future::Discounted => (-wait / self.exposure).exp(),
        }
    }

    fn clicks_beyond_doubt(&self, rate: f64) -> usize {
        (rate + 3.0 * rate.sqrt() + 3.0 - self.shape) as usize
    }

    /// Once most of the doubt is gone, little is lost by valuing the rest as one more trial and a final choice.
    fn last_stage(&self) -> Stage {
        let reach = match self.future {
            Future::Ending => self.exposure,
            Future::Discounted => 5.0 * self.exposure + 2.0,
        };
        let rate = self.rate + reach.min(2.0 * self.rate + 10.0);
        let left = self.left(rate);
        let trial = (left / 3.0).min((rate * left).sqrt());
        let after = self.worth(trial) * self.left(rate + trial);
        let value = |clicks: usize| {
            let mean = (self.shape + clicks as f64) / rate;
            let tried = positive_part(mean - 1.0, (mean / rate * trial / (rate + trial)).sqrt());
            ((left - after) * (mean - 1.0) + after * tried).max(0.0)
        };
        let values: Vec<f64> = (1..=self.clicks_beyond_doubt(rate)).map(value).skip_while(|&v| v == 0.0).collect();
        Stage { rate, fewest_clicks: self.clicks_beyond_doubt(rate) + 1 - values.len(), values }
    }

    /// Where one click fewer than the stage's fewest stops: the chance of a click, and of what it would be worth, just
    /// pays for the sure click forgone.
    fn next_stop(&self, stage: &Stage) -> f64 {
        let shape = self.shape + (stage.fewest_clicks - 1) as f64;
        let excess = |rate| (shape * (1.0 + self.value(stage.fewest_clicks, rate, stage)) / rate).ln();
        let (mut old, mut new) = ((stage.rate, excess(stage.rate)), shape.max(stage.rate - 1.0));
        if old.1 >= 0.0 {
            return stage.rate;
        }
        for _ in 0..30 {
            let found = excess(new);
            if found.abs() < 1e-7 {
                break;
            }
            (old, new) = ((new, found), (new - found * (new - old.0) / (found - old.1)).clamp(shape, stage.rate));
        }
        new
    }

    fn back_to(&self, rate: f64, later: &Stage) -> Stage {
        let kept = (later.fewest_clicks..=self.clicks_beyond_doubt(rate)).map(|clicks| self.value(clicks, rate, later));
        Stage { rate, fewest_clicks: later.fewest_clicks - 1, values: std::iter::once(0.0).chain(kept).collect() }
    }

    /// The value of going on from `clicks` and `rate` at least as far as `later`.
    fn value(&self, clicks: usize, rate: f64, later: &Stage) -> f64 {
        let (shape, wait) = (self.shape + clicks as f64, later.rate - rate);
        let (worth, left, odds) = (self.worth(wait), self.left(later.rate), wait / later.rate);
        let known = later.values.get(clicks - later.fewest_clicks..).unwrap_or_default();
        let (mut chance, mut sum) = ((1.0 - odds).powf(shape), 0.0);
        let expected = shape * wait / rate;
        for more in 0.. {
            let then = shape + more as f64;
            sum += chance * known.get(more).copied().unwrap_or_else(|| (then / later.rate - 1.0) * left);
            chance *= then * odds / (more + 1) as f64;
            if chance < 1e-6 && more as f64 >= expected {
                break;
            }
        }
        (shape / rate - 1.0) * (self.left(rate) - worth * left) + worth * sum
    }
}
