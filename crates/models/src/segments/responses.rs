//! What each user was shown, and clicked.

use rayon::prelude::*;

use crate::{Gamma, Tally};

/// A group's rate for an item is believed to be the item's own rate, as firmly as if this many clicks said so.
const PRIOR_CLICKS: f64 = 4.0;

/// A user's clicks on an item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Response {
    pub user: u32,
    pub item: u32,
    pub clicks: f32,
    pub exposure: f32,
}

impl Response {
    pub fn tally(&self) -> Tally {
        Tally { clicks: self.clicks.into(), exposure: self.exposure.into() }
    }
}

/// One response for each user and item that met, in order of user.
#[derive(Clone, Debug)]
pub struct Responses {
    all: Vec<Response>,
    starts: Vec<usize>,
    totals: Vec<Tally>,
}

impl Responses {
    /// The responses may come in any order, and those of the same user and item add up.
    pub fn new(users: usize, items: usize, mut all: Vec<Response>) -> Responses {
        all.par_sort_unstable_by_key(|each| (each.user, each.item, each.clicks.to_bits(), each.exposure.to_bits()));
        all.dedup_by(|next, kept| {
            let is_same = (next.user, next.item) == (kept.user, kept.item);
            if is_same {
                kept.clicks += next.clicks;
                kept.exposure += next.exposure;
            }
            is_same
        });
        let (mut starts, mut totals) = (vec![0; users + 1], vec![Tally::default(); items]);
        for response in &all {
            starts[response.user as usize + 1] += 1;
            totals[response.item as usize] += response.tally();
        }
        (0..users).for_each(|user| starts[user + 1] += starts[user]);
        Responses { all, starts, totals }
    }

    pub fn all(&self) -> &[Response] {
        &self.all
    }

    pub fn of(&self, user: usize) -> &[Response] {
        &self.all[self.starts[user]..self.starts[user + 1]]
    }

    /// For each item.
    pub fn totals(&self) -> &[Tally] {
        &self.totals
    }

    pub fn total(&self) -> Tally {
        self.totals.iter().fold(Tally::default(), |sum, tally| sum + *tally)
    }

    /// Those of the users that `keep` picks.
    pub fn of_users(&self, keep: impl Fn(usize) -> bool) -> Responses {
        let kept = self.all.iter().filter(|response| keep(response.user as usize)).copied().collect();
        Responses::new(self.starts.len() - 1, self.totals.len(), kept)
    }

    /// For each item, what to believe of its rate in a group before seeing the group's own clicks.
    pub(super) fn priors(&self) -> Vec<Gamma> {
        let overall = Gamma { shape: 1.0, rate: 1.0 }.given(self.total()).mean();
        let of_item = |tally: &Tally| Gamma { shape: 1.0, rate: overall.recip() }.given(*tally).mean();
        self.totals.iter().map(|tally| Gamma { shape: PRIOR_CLICKS, rate: PRIOR_CLICKS / of_item(tally) }).collect()
    }
}
