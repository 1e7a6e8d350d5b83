//! Averages fits. Factors are only defined up to a shift, a rotation and a scale, which would cancel them if left in.

use std::collections::BTreeMap;

use super::{Consensus, Matrix, Vector, inverse, packed, square, vector};
use crate::factors::habits::Mood;
use crate::factors::population::Population;
use crate::gaussian::Gaussian;
use crate::link::Link;
use crate::vector::add_scaled;

/// What becomes of one side's vectors.
struct Change {
    matrix: Matrix,
    shift: Vector,
}

impl Consensus {
    /// # Panics
    /// If there are none, or they differ in their rank or their terms.
    pub fn of(mut fits: Vec<Consensus>) -> Consensus {
        fits.iter_mut().for_each(Consensus::centre_items);
        let (first, others) = fits.split_first_mut().expect("there is a fit");
        others.iter_mut().for_each(|other| other.align_with(first));

        let (mut prior, mut weight) = (first.prior.clone(), first.weight);
        for other in &fits[1..] {
            weight += other.weight;
            let share = (other.weight / weight) as f32;
            blend_sides(&mut prior.users, &other.prior.users, share);
            blend_sides(&mut prior.items, &other.prior.items, share);
            blend(&mut prior.observation, &other.prior.observation, share);
            if let (Link::Ratings { noise, low, high }, Link::Ratings { noise: more, low: lower, high: higher }) =
                (&mut prior.link, other.prior.link)
            {
                (*noise, *low, *high) = (*noise + f64::from(share) * (more - *noise), low.min(lower), high.max(higher));
            }
            let [own, more] = [prior.mood, other.prior.mood].map(|mood| mood.map_or(0.0, |mood| mood.variance));
            prior.mood =
                prior.mood.or(other.prior.mood).map(|mood| Mood { variance: own + share * (more - own), ..mood });
        }
        Consensus { prior, items: by_precision(&fits), weight }
    }

    /// Gives the items' factors a mean of zero. The users' biases take up the difference.
    fn centre_items(&mut self) {
        let (width, total) = (self.prior.items.width, self.items.values().map(certainty).sum::<f64>());
        let mut mean: Vector = self.items.values().map(|item| vector(&item.mean) * (certainty(item) / total)).sum();
        mean[0] = 0.0;
        let (same, mut of_users) = (Matrix::identity(width, width), Matrix::identity(width, width));
        (1..width).for_each(|at| of_users[(0, at)] = mean[at]);
        self.change(Change { matrix: of_users, shift: Vector::zeros(width) }, Change { matrix: same, shift: -mean });
    }

    /// Takes the other's units, and by Procrustes' method the rotation and scale that bring the items nearest to its own.
    fn align_with(&mut self, other: &Consensus) {
        let (width, ratio) = (self.prior.items.width, self.prior.unit / other.prior.unit);
        let (mut products, mut squares) = (Matrix::zeros(width - 1, width - 1), [f64::MIN_POSITIVE; 2]);
        for (own, theirs) in self.items.iter().filter_map(|(key, own)| Some((own, other.items.get(key)?))) {
            let (weight, [own, theirs]) =
                (certainty(own).min(certainty(theirs)), [own, theirs].map(|item| vector(&item.mean[1..])));
            products.ger(weight, &theirs, &own, 1.0);
            squares = [squares[0] + weight * own.norm_squared(), squares[1] + weight * theirs.norm_squared()];
        }
        let (axes, scale) = (products.svd(true, true), (squares[1] / squares[0]).sqrt());
        let rotation = axes.u.expect("it was asked for") * axes.v_t.expect("it was asked for");
        let change = |scale: f64, bias: f64| {
            let (mut matrix, mut shift) = (Matrix::identity(width, width) * ratio, Vector::zeros(width));
            matrix.view_mut((1, 1), rotation.shape()).copy_from(&(&rotation * scale));
            shift[0] = bias;
            Change { matrix, shift }
        };
        self.change(change(ratio / scale, 0.0), change(scale, (self.prior.base - other.prior.base) / other.prior.unit));
        self.prior.observation.iter_mut().for_each(|coefficient| *coefficient *= ratio as f32);
        self.prior.mood.iter_mut().for_each(|mood| mood.variance *= (ratio * ratio) as f32);
        (self.prior.base, self.prior.unit) = (other.prior.base, other.prior.unit);
    }

    fn change(&mut self, of_users: Change, of_items: Change) {
        of_users.apply_to(&mut self.prior.users);
        of_items.apply_to(&mut self.prior.items);
        for Gaussian { mean, covariance } in self.items.values_mut() {
            (*mean, *covariance) = (of_items.of_point(mean), of_items.of_covariance(covariance));
        }
    }
}

impl Change {
    fn apply_to(&self, side: &mut Population) {
        for intercept in [&mut side.intercept].into_iter().chain(&mut side.crowd) {
            *intercept = self.of_point(intercept);
        }
        for row in side.features.chunks_exact_mut(side.width).chain(side.words.chunks_exact_mut(side.width)) {
            row.copy_from_slice(&packed((&self.matrix * vector(row)).iter()));
        }
        side.covariance = self.of_covariance(&side.covariance);
    }

    fn of_point(&self, point: &[f32]) -> Vec<f32> {
        packed((&self.matrix * vector(point) + &self.shift).iter())
    }

    fn of_covariance(&self, cells: &[f32]) -> Vec<f32> {
        packed((&self.matrix * square(cells) * self.matrix.transpose()).iter())
    }
}

/// Grows with an item's observations.
fn certainty(item: &Gaussian) -> f64 {
    f64::from(item.covariance[0]).max(1e-9).recip()
}

/// Each item's mean over the fits that know it, by their precisions, with the covariance of a typical one of them.
fn by_precision(fits: &[Consensus]) -> BTreeMap<u64, Gaussian> {
    let combined = |key: &u64| {
        let (beliefs, width) = (fits.iter().filter_map(|fit| fit.items.get(key)), fits[0].prior.items.width);
        let (mut precision, mut pull, mut count) = (Matrix::zeros(width, width), Vector::zeros(width), 0.0);
        for belief in beliefs {
            let own = inverse(square(&belief.covariance));
            (pull, precision, count) = (pull + &own * vector(&belief.mean), precision + own, count + 1.0);
        }
        let covariance = inverse(precision);
        Gaussian { mean: packed((&covariance * pull).iter()), covariance: packed((covariance * count).iter()) }
    };
    let mut items = BTreeMap::new();
    fits.iter().flat_map(|fit| fit.items.keys()).for_each(|key| _ = items.entry(*key).or_insert_with(|| combined(key)));
    items
}

fn blend_sides(own: &mut Population, other: &Population, share: f32) {
    match (&mut own.crowd, &other.crowd) {
        (Some(own), Some(other)) => blend(own, other, share),
        (own @ None, other) => own.clone_from(other),
        _ => {}
    }
    blend(&mut own.intercept, &other.intercept, share);
    blend(&mut own.features, &other.features, share);
    blend(&mut own.words, &other.words, share);
    blend(&mut own.covariance, &other.covariance, share);
    own.memory += share * (other.memory - own.memory);
}

fn blend(own: &mut [f32], other: &[f32], share: f32) {
    own.iter_mut().for_each(|number| *number *= 1.0 - share);
    add_scaled(own, share, other);
}
