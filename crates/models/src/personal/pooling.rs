//! What to expect of an item from its features, going by the items that came before.
//!
//! In each dimension an item's value is the sum of its terms' effects, plus a part of its own. Effects are learnt by
//! passing Gaussian messages, so what is expected of an item never includes its own evidence, and a departed item costs
//! nothing: its messages just stay. The variances of each group of terms, and of the items' own parts, are learnt too.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Tally;

/// The terms with the least evidence go, once there are more than this.
const MOST_TERMS: usize = 8_192;
/// What is left of a departed item's evidence after an interval: a half-life of two weeks.
const KEPT: f64 = 0.99983;
/// How many well-measured cases the first guess at a variance is worth, and a dimension's tie to the others.
const FIRST_GUESS: f64 = 1.0;
const TIE: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Normal {
    pub mean: f64,
    /// Infinite if nothing is known.
    pub variance: f64,
}

/// Something that an item has, such as a category or a word. The terms of a group share a variance.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    pub group: u32,
    pub key: u32,
    pub value: f32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pooling {
    dimensions: usize,
    /// The first guesses at the variance of an item's own part and of a term's effect.
    first: (f64, f64),
    items: BTreeMap<u64, Member>,
    /// By group and key, the sum of the messages in each dimension.
    terms: BTreeMap<(u32, u32), Vec<Message>>,
    own_variances: Vec<f64>,
    group_variances: BTreeMap<u32, Vec<f64>>,
    departed: Vec<Spread>,
    /// Intervals since evidence was last forgotten.
    idle: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Member {
    terms: Vec<Term>,
    /// For each term, one in each dimension. Empty until the item has evidence.
    messages: Vec<Message>,
    expected: Vec<Normal>,
    /// The part of the first dimension's expected mean that is its first term's.
    first_effect: f64,
    spreads: Vec<Spread>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Message {
    precision: f64,
    shift: f64,
}

/// Evidence about a variance: estimates of it, each weighted by its Fisher information.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Spread {
    sum: f64,
    weight: f64,
}

impl Normal {
    pub const UNKNOWN: Normal = Normal { mean: 0.0, variance: f64::INFINITY };

    pub fn from_information(precision: f64, shift: f64) -> Normal {
        if precision > 1e-9 { Normal { mean: shift / precision, variance: precision.recip() } } else { Normal::UNKNOWN }
    }

    /// What clicks say of the logarithm of a rate, when `promise` for that foretold the exposure of `surprise`.
    ///
    /// The likelihood is expanded about a posterior mode. About the promise, a hit would seem impossibly far out.
    pub fn of_log_rate(promise: f64, Tally { clicks, exposure: foretold }: Tally) -> Normal {
        const SHAPE: f64 = 4.0;
        let ratio = (SHAPE + clicks) / (SHAPE + foretold);
        let expected = foretold * ratio;
        Normal::from_information(expected, expected * (promise + ratio.ln()) + clicks - expected)
    }
}

impl Pooling {
    pub fn new(dimensions: usize, own_variance: f64, term_variance: f64) -> Pooling {
        Pooling {
            dimensions,
            first: (own_variance, term_variance),
            items: BTreeMap::new(),
            terms: BTreeMap::new(),
            own_variances: vec![own_variance; dimensions],
            group_variances: BTreeMap::new(),
            departed: vec![Spread::default(); dimensions],
            idle: 0,
        }
    }

    /// Adds an item, or changes its terms. No term may come twice.
    pub fn enlist(&mut self, item: u64, terms: &[Term]) {
        if self.items.get(&item).is_none_or(|member| member.terms != terms) {
            let mut member = self.items.remove(&item).unwrap_or_default();
            self.withdraw(&mut member);
            member.terms = terms.into();
            let effects = self.effects(terms);
            self.expect(&mut member, &effects);
            self.items.insert(item, member);
        }
    }

    pub fn items(&self) -> Vec<u64> {
        self.items.keys().copied().collect()
    }

    /// A belief in each dimension, from the other items alone. Empty for an item that was not enlisted.
    pub fn expected(&self, item: u64) -> &[Normal] {
        self.items.get(&item).map_or(&[], |member| &member.expected)
    }

    /// The same for an item that is not enlisted.
    pub fn expected_from(&self, terms: &[Term]) -> Vec<Normal> {
        let mut member = Member { terms: terms.into(), ..Member::default() };
        self.expect(&mut member, &self.effects(terms));
        member.expected
    }

    /// What an item's terms after the first add to its expected mean, in the first dimension.
    pub fn beyond_first_term(&self, item: u64) -> f64 {
        self.items.get(&item).map_or(0.0, |member| member.expected[0].mean - member.first_effect)
    }

    /// Takes all that has been seen of an item so far, in each dimension, and brings what is expected of it up to date.
    pub fn update(&mut self, item: u64, seen: Option<&[Normal]>) {
        let Some(mut member) = self.items.remove(&item) else { return };
        self.withdraw(&mut member);
        let effects = self.effects(&member.terms);
        self.expect(&mut member, &effects);
        if let Some(seen) = seen {
            let misses: Vec<_> = (seen.iter().zip(&member.expected))
                .map(|(seen, expected)| (seen.mean - expected.mean, seen.variance + expected.variance))
                .collect();
            let spread = |(&(miss, variance), own): (&(f64, f64), &f64)| Spread::of(miss, variance, *own);
            member.spreads = misses.iter().zip(&self.own_variances).map(spread).collect();
            for (term, effects) in member.terms.iter().zip(effects.chunks(self.dimensions)) {
                let (value, unheard) = (f64::from(term.value), || vec![Message::default(); self.dimensions]);
                let sums = self.terms.entry((term.group, term.key)).or_insert_with(unheard);
                for ((sum, effect), (miss, variance)) in sums.iter_mut().zip(effects).zip(&misses) {
                    let weight = value / (variance - value * value * effect.variance);
                    let message = Message { precision: weight * value, shift: weight * (miss + value * effect.mean) };
                    *sum = sum.plus(message, 1.0);
                    member.messages.push(message);
                }
            }
        }
        self.items.insert(item, member);
    }

    /// Call once `intervals` more have begun. Lets go of the items that are not listed, and refits the variances.
    pub fn settle(&mut self, intervals: i64, is_listed: impl Fn(u64) -> bool) {
        for (_, member) in self.items.extract_if(.., |&item, _| !is_listed(item)) {
            self.departed.iter_mut().zip(member.spreads).for_each(|(sum, spread)| *sum = sum.plus(spread));
        }
        self.idle += intervals;
        if self.idle >= 12 {
            self.forget();
        }
        let mut own = self.departed.clone();
        for member in self.items.values() {
            own.iter_mut().zip(&member.spreads).for_each(|(sum, spread)| *sum = sum.plus(*spread));
        }
        self.own_variances = variances(&own, Some(&self.own_variances), self.first.0);
        let mut groups = BTreeMap::new();
        for (&(group, _), sums) in &self.terms {
            let spreads = groups.entry(group).or_insert_with(|| vec![Spread::default(); self.dimensions]);
            let known = self.group_variances.get(&group);
            for (dimension, (spread, sum)) in spreads.iter_mut().zip(sums).enumerate() {
                let variance = known.map_or(self.first.1, |variances| variances[dimension]);
                let seen = Normal::from_information(sum.precision, sum.shift);
                *spread = spread.plus(Spread::of(seen.mean, seen.variance + variance, variance));
            }
        }
        let refit = |(group, spreads): (u32, Vec<_>)| {
            (group, variances(&spreads, self.group_variances.get(&group).map(Vec::as_slice), self.first.1))
        };
        self.group_variances = groups.into_iter().map(refit).collect();
    }

    /// Carries what has been learnt over to new coordinates, which are `change` times the old.
    pub fn rebase(&mut self, change: &[impl AsRef<[f64]>]) {
        let mix = |row: &[f64], power: i32, of: &dyn Fn(usize) -> f64| -> f64 {
            row.iter().enumerate().map(|(old, entry)| entry.powi(power) * of(old)).sum()
        };
        let messages = self.items.values_mut().flat_map(|member| member.messages.chunks_mut(self.dimensions));
        for messages in messages.chain(self.terms.values_mut().map(Vec::as_mut_slice)) {
            let old = messages.to_vec();
            for (new, row) in messages.iter_mut().zip(change) {
                let (precision, shift) =
                    (mix(row.as_ref(), 2, &|at| old[at].precision), mix(row.as_ref(), 1, &|at| old[at].shift));
                *new = Message { precision, shift };
            }
        }
        let old = self.departed.clone();
        for (new, row) in self.departed.iter_mut().zip(change) {
            *new = Spread {
                sum: mix(row.as_ref(), 2, &|at| old[at].sum),
                weight: mix(row.as_ref(), 2, &|at| old[at].weight),
            };
        }
    }

    fn forget(&mut self) {
        let kept = KEPT.powf(std::mem::take(&mut self.idle) as f64);
        let messages = self.items.values_mut().flat_map(|member| &mut member.messages);
        messages
            .chain(self.terms.values_mut().flatten())
            .for_each(|message| *message = Message::default().plus(*message, kept));
        self.departed
            .iter_mut()
            .for_each(|spread| *spread = Spread { sum: spread.sum * kept, weight: spread.weight * kept });
        if self.terms.len() > MOST_TERMS {
            let in_use: std::collections::BTreeSet<_> =
                self.items.values().flat_map(|member| &member.terms).map(|term| (term.group, term.key)).collect();
            let idle = self.terms.iter().filter(|(term, _)| !in_use.contains(term));
            let mut idle: Vec<_> = idle.map(|(term, sums)| (sums[0].precision, *term)).collect();
            idle.sort_unstable_by(|one, other| other.0.total_cmp(&one.0));
            idle.iter().skip(MOST_TERMS * 3 / 4).for_each(|(_, term)| drop(self.terms.remove(term)));
        }
    }

    fn withdraw(&mut self, member: &mut Member) {
        for (term, messages) in member.terms.iter().zip(member.messages.chunks(self.dimensions)) {
            let sums = self.terms.get_mut(&(term.group, term.key)).into_iter().flatten();
            sums.zip(messages).for_each(|(sum, message)| *sum = sum.plus(*message, -1.0));
        }
        member.messages.clear();
    }

    /// For each term, one in each dimension.
    fn effects(&self, terms: &[Term]) -> Vec<Normal> {
        let mut effects = Vec::with_capacity(terms.len() * self.dimensions);
        for term in terms {
            let (sums, variances) = (self.terms.get(&(term.group, term.key)), self.group_variances.get(&term.group));
            effects.extend((0..self.dimensions).map(|dimension| {
                let sum = sums.map_or_else(Message::default, |sums| sums[dimension]);
                let prior = variances.map_or(self.first.1, |variances| variances[dimension]);
                Normal::from_information(prior.recip() + sum.precision.max(0.0), sum.shift)
            }));
        }
        effects
    }

    fn expect(&self, member: &mut Member, effects: &[Normal]) {
        member.expected = self.own_variances.iter().map(|&variance| Normal { mean: 0.0, variance }).collect();
        for (term, effects) in member.terms.iter().zip(effects.chunks(self.dimensions)) {
            for (sum, effect) in member.expected.iter_mut().zip(effects) {
                sum.mean += f64::from(term.value) * effect.mean;
                sum.variance += f64::from(term.value).powi(2) * effect.variance;
            }
        }
        member.first_effect = member.terms.first().map_or(0.0, |term| f64::from(term.value) * effects[0].mean);
    }
}

impl Message {
    fn plus(self, other: Message, times: f64) -> Message {
        Message { precision: self.precision + times * other.precision, shift: self.shift + times * other.shift }
    }
}

impl Spread {
    /// From a `miss` whose variance was taken to be `total`, of which `part` is the variance in question.
    fn of(miss: f64, total: f64, part: f64) -> Spread {
        let weight = total.powi(-2);
        if weight > 0.0 { Spread { sum: weight * (miss * miss - total + part), weight } } else { Spread::default() }
    }

    fn plus(self, other: Spread) -> Spread {
        Spread { sum: self.sum + other.sum, weight: self.weight + other.weight }
    }

    /// A step from the variance `before`, with a `guess` that is worth so many `cases`.
    ///
    /// Cases weigh less as the variance grows. So must the guess, or no evidence could take the variance far above it.
    fn given(self, guess: f64, cases: f64, before: f64) -> f64 {
        let weight = cases / guess.max(before).powi(2);
        (self.sum + weight * guess) / (self.weight + weight)
    }
}

/// Each dimension's variance is shrunk toward that of all together. They stay above 0, so that they can grow again.
fn variances(spreads: &[Spread], before: Option<&[f64]>, first: f64) -> Vec<f64> {
    let before = |dimension: usize| before.map_or(first, |before| before[dimension]);
    let all = spreads.iter().fold(Spread::default(), |all, spread| all.plus(*spread));
    let least_before = (0..spreads.len()).map(before).fold(f64::MAX, f64::min);
    let usual = all.given(first, FIRST_GUESS, least_before).max(first / 50.0);
    let own = |(dimension, spread): (_, &Spread)| spread.given(usual, TIE, before(dimension)).max(usual / 5.0);
    if spreads.len() == 1 { vec![usual] } else { spreads.iter().enumerate().map(own).collect() }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    fn term(group: u32, key: u32) -> Term {
        Term { group, key, value: 1.0 }
    }

    #[test]
    fn what_is_expected_of_an_item_is_the_conjugate_posterior_from_the_others_alone() {
        let mut pooling = Pooling::new(1, 0.3, 0.5);
        let seen = [(1.0, 0.2), (2.0, 0.7), (-9.0, 0.1)].map(|(mean, variance)| [Normal { mean, variance }]);
        (0..3).for_each(|item| pooling.enlist(item, &[term(0, 0)]));
        (0..6).for_each(|turn| pooling.update(turn % 3, Some(&seen[turn as usize % 3])));
        let precision = 1.0 / 0.5 + 1.0 / (0.2 + 0.3) + 1.0 / (0.7 + 0.3);
        let [Normal { mean, variance }] = pooling.expected(2) else { panic!("there is one dimension") };
        assert!(
            (mean - (1.0 / 0.5 + 2.0) / precision).abs() < 1e-12 && (variance - 0.3 - 1.0 / precision).abs() < 1e-12
        );
    }

    #[test]
    fn planted_variances_are_recovered_and_a_group_that_tells_nothing_is_silenced() {
        let (mut pooling, mut rng) = (Pooling::new(2, 0.05, 0.05), Xoshiro256PlusPlus::seed_from_u64(1));
        let effects: Vec<f64> = (0..100).map(|_| 0.5 * rng.sample::<f64, _>(StandardNormal)).collect();
        for item in 0..4_000 {
            let (category, word) = (rng.random_range(0..100), rng.random_range(0..100));
            pooling.enlist(item, &[term(0, category), term(1, word)]);
            let mut noisy = |mean, own: f64| Normal {
                mean: mean + (own + 0.1).sqrt() * rng.sample::<f64, _>(StandardNormal),
                variance: 0.1,
            };
            pooling.update(item, Some(&[noisy(effects[category as usize], 0.2), noisy(0.0, 0.02)]));
            pooling.settle(0, |_| false);
        }
        let (own, groups) = (&pooling.own_variances, &pooling.group_variances);
        assert!((own[0] - 0.2).abs() < 0.03 && (own[1] - 0.02).abs() < 0.01, "{own:?}");
        assert!(
            (groups[&0][0] - 0.25).abs() < 0.08 && groups[&1].iter().all(|&variance| variance < 0.01),
            "{groups:?}"
        );
    }
}
