//! How far the other modules on a page draw clicks away from one.
//!
//! Feed it random slates only. There, how appealing the others happened to be is an experiment, whereas elsewhere it goes
//! with the hour and the reader. The slope is one scoring step of a Poisson regression, given the number of clicks.

use serde::{Deserialize, Serialize};

/// With fewer clicks than this, the normal approximation fails.
const FEWEST_CLICKS: f64 = 30.0;

/// The clicks that were expected of one slate, and those of the rest of its page above what is usual for them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Appeal {
    pub own: f32,
    pub others: f32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rivalry {
    slates: f64,
    /// Sums of the others' appeal to the powers 0, 1 and 2, weighted by expected clicks, and then by real ones.
    expected: [f64; 3],
    clicked: [f64; 2],
}

/// The clicks lost here for each that the other modules gain, with a 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Drawn {
    pub clicks: f64,
    pub low: f64,
    pub high: f64,
}

impl Rivalry {
    pub fn observe_slate(&mut self, Appeal { own, others }: Appeal) {
        self.slates += 1.0;
        (0..).zip(&mut self.expected).for_each(|(power, sum)| *sum += f64::from(own * others.powi(power)));
    }

    pub fn observe_click(&mut self, appeal: Appeal) {
        self.clicked = [self.clicked[0] + 1.0, self.clicked[1] + f64::from(appeal.others)];
    }

    pub fn drawn(&self) -> Option<Drawn> {
        let ([total, sum, squares], [clicks, clicked]) = (self.expected, self.clicked);
        let information = clicks * (squares / total - (sum / total).powi(2));
        let (slope, rate) = ((clicked - clicks * sum / total) / information, clicks / self.slates);
        let (lost, reach) = (-slope * rate, crate::Z_95 * rate / information.sqrt());
        (clicks >= FEWEST_CLICKS && reach.is_finite()).then_some(Drawn {
            clicks: lost,
            low: lost - reach,
            high: lost + reach,
        })
    }
}
