//! The baselines of collaborative filtering, all of the form
//!
//! ```text
//! response = mean + user's bias + item's bias + Σ similarity × residual / (damping + Σ similarity)
//! ```
//!
//! One side of a pair has neighbours, and the other keeps a record of how each of those responded to it.

use masthead_models::link::logit;
use masthead_models::regression::Bilinear;
use masthead_models::{Tally, gaussian};
use serde::{Deserialize, Serialize};

use super::{Entry, Evidence, Family, Link, Score, Sketch, Subject};
use crate::{Item, Span};

/// A sum of residuals can pass below zero. No click rate is put below this share of the mean.
const LEAST_SHARE: f64 = 0.1;
/// A record is rescaled before its numbers could overflow.
const GREATEST_BOOST: f64 = 1e9;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Neighbourhood {
    pub link: Link,
    pub mean: f64,
    pub peers: Peers,
    /// For each user or item, its peers in order, each with its similarity.
    pub neighbours: Vec<Vec<Entry>>,
    pub users: Side,
    pub items: Side,
    /// Of what an item has learnt, in seconds.
    pub half_life: Option<f64>,
    pub damping: f64,
    pub content: Content,
    /// The weight of `content`.
    pub share: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Peers {
    /// Of an item.
    Items,
    /// Of a user.
    Users,
    /// A user is partly in each, and responds on its behalf.
    Clusters,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Side {
    /// The weight that holds a bias at zero. If it is infinite, there are no biases.
    pub shrink: f64,
    pub members: Vec<Member>,
}

/// What features add. A line is an intercept and a slope for each user column, and `lines` has one a known item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    None,
    /// The prediction is mixed with a regression's.
    Blend(Bilinear),
    /// A neighbour that the user has not met counts with the residual that its line gives.
    FillUp {
        regression: Bilinear,
        lines: Vec<Vec<f32>>,
    },
    /// A user borrows the residuals of the bots for their features, and a new item starts where its own bots put it.
    Bots {
        biases: Vec<f32>,
        lines: Vec<Vec<f32>>,
    },
}

/// A user or an item.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// Sums of weight × residual and of weight, which give the bias.
    pub total: f64,
    pub weight: f64,
    /// The same sums for each peer, in order, times `1 + boost`. Raising that ages them all at once.
    record: Vec<(u32, f32, f32)>,
    boost: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Belief {
    number: Option<u32>,
    member: Member,
    row: Vec<Entry>,
    /// An item's, from a regression.
    line: Vec<f32>,
}

/// A prediction before `damping` and `share` are applied, so that training can try many.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parts {
    baseline: f64,
    /// Sums of similarity × residual and of similarity.
    observed: (f64, f64),
    filled: (f64, f64),
    regression: Option<f64>,
    bots: f64,
}

impl Member {
    /// Adds a peer's sums to the record.
    pub fn note(&mut self, peer: u32, total: f64, weight: f64) {
        // Training notes peers in order, and each cluster's place is its number.
        let found = match (self.record.last(), self.record.get(peer as usize)) {
            (Some(last), _) if last.0 < peer => Err(self.record.len()),
            (_, Some(own)) if own.0 == peer => Ok(peer as usize),
            _ => self.record.binary_search_by_key(&peer, |entry| entry.0),
        };
        let at = found.unwrap_or_else(|at| {
            self.record.insert(at, (peer, 0.0, 0.0));
            at
        });
        self.record[at].1 += (total * (1.0 + self.boost)) as f32;
        self.record[at].2 += (weight * (1.0 + self.boost)) as f32;
    }

    /// Keeps this share of all the sums.
    pub fn fade(&mut self, kept: f64) {
        (self.total, self.weight) = (self.total * kept, self.weight * kept);
        let scale = (1.0 + self.boost) / kept;
        self.boost = scale - 1.0;
        if scale > GREATEST_BOOST {
            self.record.iter_mut().for_each(|entry| *entry = (entry.0, entry.1 / scale as f32, entry.2 / scale as f32));
            self.boost = 0.0;
        }
    }
}

impl Side {
    pub fn bias(&self, member: &Member) -> f64 {
        member.total / (member.weight + self.shrink)
    }

    fn belief(&self, subject: Subject<'_>) -> Belief {
        let member = subject.known.map(|number| self.members[number as usize].clone()).unwrap_or_default();
        Belief { number: subject.known, member, row: subject.row.to_vec(), line: Vec::new() }
    }
}

fn along(line: &[f32], user: &[Entry]) -> f64 {
    f64::from(line[0] + user.iter().map(|&(column, value)| value * line[column as usize + 1]).sum::<f32>())
}

impl Neighbourhood {
    fn neighbours_of(&self, belief: &Belief) -> &[Entry] {
        belief.number.map_or(&[], |number| &self.neighbours[number as usize])
    }

    pub fn parts(&self, user: &Belief, item: &Belief) -> Parts {
        let (user_bias, item_bias) = (self.users.bias(&user.member), self.items.bias(&item.member));
        let (centre, keeper, kept_bias) =
            if self.peers == Peers::Items { (item, &user.member, user_bias) } else { (user, &item.member, item_bias) };
        let mut parts = Parts { baseline: self.mean + user_bias + item_bias, ..Parts::default() };
        let (neighbours, record) = (self.neighbours_of(centre), keeper.record.as_slice());
        let mut observe = |similarity: f32, &(_, total, weight): &(u32, f32, f32)| {
            let factor = f64::from(similarity) / (1.0 + keeper.boost);
            parts.observed.0 += factor * (f64::from(total) - kept_bias * f64::from(weight));
            parts.observed.1 += factor * f64::from(weight);
        };
        // Goes through the shorter list, and searches the longer.
        if record.len() < neighbours.len() && !matches!(self.content, Content::FillUp { .. }) {
            for entry in record {
                if let Ok(at) = neighbours.binary_search_by_key(&entry.0, |neighbour| neighbour.0) {
                    observe(neighbours[at].1, entry);
                }
            }
        } else {
            for &(peer, similarity) in neighbours {
                if let Ok(at) = record.binary_search_by_key(&peer, |entry| entry.0) {
                    observe(similarity, &record[at]);
                } else if let Content::FillUp { lines, .. } = &self.content {
                    parts.filled.0 += f64::from(similarity) * along(&lines[peer as usize], &user.row);
                    parts.filled.1 += f64::from(similarity);
                }
            }
        }
        match (&self.content, item.number) {
            (Content::Blend(_), _) => parts.regression = Some(along(&item.line, &user.row)),
            // With no neighbours and no responses, the filled value is all that there is.
            (Content::FillUp { .. }, None) => {
                let unknown = self.items.shrink / (item.member.weight + self.items.shrink);
                parts.baseline += unknown * (along(&item.line, &user.row) - self.mean);
            }
            (Content::Bots { lines, .. }, Some(number)) => parts.bots = along(&lines[number as usize], &user.row),
            _ => {}
        }
        parts
    }

    pub fn response(&self, Parts { baseline, observed, filled, regression, bots }: Parts) -> f64 {
        let pull = (observed.0 + self.share * filled.0) / (self.damping + observed.1 + self.share * filled.1);
        let own = baseline + pull + self.share * bots;
        let response = regression.map_or(own, |regression| own + self.share * (regression - own));
        match self.link {
            Link::Ratings { low, high, .. } => response.clamp(low, high),
            Link::Clicks => response.max(LEAST_SHARE * self.mean).min(1.0 - LEAST_SHARE * (1.0 - self.mean)),
        }
    }
}

impl Family for Neighbourhood {
    type User = Belief;
    type Item = Belief;

    fn link(&self) -> Link {
        self.link
    }

    fn user(&self, user: Subject<'_>) -> Belief {
        self.users.belief(user)
    }

    fn item(&self, item: Subject<'_>, _: &Item) -> Belief {
        let mut belief = self.items.belief(item);
        match &self.content {
            Content::Blend(regression) | Content::FillUp { regression, .. } => belief.line = regression.item(item.row),
            Content::Bots { biases, .. } if belief.member.weight == 0.0 => {
                let (biases, values): (Vec<_>, Vec<_>) =
                    item.row.iter().map(|&(at, value)| (biases[at as usize], value)).unzip();
                let start = gaussian::dot(&biases, &values) / values.len().max(1) as f32;
                belief.member.total = f64::from(start) * self.items.shrink;
            }
            _ => {}
        }
        belief
    }

    fn score(&self, user: &Belief, item: &Belief, _: &[Entry]) -> Score {
        let response = self.response(self.parts(user, item));
        Score { mean: if self.link == Link::Clicks { logit(response) } else { response }, variance: 0.0 }
    }

    fn learn(&self, user: &mut Belief, item: &mut Belief, _: &[Entry], evidence: Evidence) {
        let (total, weight) = match evidence {
            Evidence::Rating { value, weight } => (value * weight, weight),
            Evidence::Clicks(Tally { clicks, exposure }) => (clicks, exposure),
        };
        let for_user = total - weight * (self.mean + self.items.bias(&item.member));
        let for_item = total - weight * (self.mean + self.users.bias(&user.member));
        for (member, residual) in [(&mut user.member, for_user), (&mut item.member, for_item)] {
            (member.total, member.weight) = (member.total + residual, member.weight + weight);
        }
        match self.peers {
            Peers::Items => item.number.into_iter().for_each(|peer| user.member.note(peer, for_user, weight)),
            Peers::Users => user.number.into_iter().for_each(|peer| item.member.note(peer, for_item, weight)),
            Peers::Clusters => {
                for &(cluster, share) in self.neighbours_of(user) {
                    item.member.note(cluster, f64::from(share) * for_item, f64::from(share) * weight);
                }
            }
        }
    }

    fn age_item(&self, item: &mut Belief, span: Span) {
        self.half_life.into_iter().for_each(|half_life| item.member.fade((-span.as_seconds() / half_life).exp2()));
    }

    /// These never serve, so there is nothing to sketch.
    fn sketch(&self, _: &Belief) -> Sketch {
        Sketch::new()
    }

    fn unsketch(&self, _: &[u8]) -> Option<Belief> {
        None
    }

    fn is_learnt(_: &Belief) -> bool {
        true
    }

    fn user_size(user: &Belief) -> usize {
        size_of_val(&*user.member.record) + size_of_val(&*user.row) + size_of_val(&*user.line)
    }

    fn item_size(item: &Belief) -> usize {
        Self::user_size(item)
    }
}
