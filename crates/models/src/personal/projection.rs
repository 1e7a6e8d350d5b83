//! Sums up a visitor's features, however many and of whatever kind, in a few uncorrelated numbers of variance 1.
//!
//! They are principal components. Each term is divided by the fourth root of its variance, half way between covariance
//! and correlation, so that both a common feature such as gender and a cluster of rare habits can lead. A feature that a
//! visitor lacks counts as its mean, so a visitor with none is at 0.

use std::array;
use std::collections::BTreeMap;

use foldhash::HashMap;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::{DIMENSIONS, Vector, add_scaled, dot};

/// A label is used if this many of the visitors have it, and it is among the commonest so many.
const FEWEST_HOLDERS: f32 = 5.0;
const MOST_LABELS: usize = 4_096;
const ROUNDS: usize = 24;
/// Loadings are whole numbers of this, so that their sum is the same in any order.
const UNIT: f32 = 1.0 / 16_384.0;
/// A coordinate is kept in a byte, in steps of this.
const STEP: f32 = 1.0 / 32.0;

/// Hashes stand for names. A feature's traits come together.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Trait {
    /// The label's hash includes the feature's.
    Label {
        feature: u32,
        label: u32,
    },
    Number {
        feature: u32,
        number: f32,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Projection {
    labels: HashMap<u32, Loading>,
    /// What takes away the mean of a feature's labels.
    centres: HashMap<u32, Loading>,
    numbers: HashMap<u32, Number>,
}

type Loading = [i32; DIMENSIONS];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Number {
    scale: Scale,
    /// For each of [`Scale::terms`], and then what takes away their means.
    loadings: [Vector; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Scale {
    mean: f64,
    deviation: f64,
}

/// The best linear guess at one projection from another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change(pub(super) [[f64; DIMENSIONS]; DIMENSIONS]);

impl Projection {
    /// Fits to a sample of visitors, each of whom has some traits.
    pub fn fit(visitors: &[&[Trait]]) -> Projection {
        let table = Table::new(visitors);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut axes: Vec<Vector> =
            table.columns.iter().map(|_| array::from_fn(|_| rng.random_range(-1.0..1.0))).collect();
        for _ in 0..ROUNDS {
            axes = table.transposed_times(&table.times(&axes));
            orthonormalise(&mut axes, &mut []);
        }
        orthonormalise(&mut table.times(&axes), &mut axes);
        let size = (visitors.len() as f32).sqrt();
        table.projection(&axes.iter().map(|axis| axis.map(|entry| entry * size)).collect::<Vec<_>>())
    }

    /// In a byte a coordinate, for [`Projection::unpack`].
    pub fn of(&self, traits: impl Iterator<Item = Trait>) -> [i8; DIMENSIONS] {
        let (mut sum, mut latest) = ([0_i32; DIMENSIONS], None);
        let mut add =
            |loading: &Loading| sum.iter_mut().zip(loading).for_each(|(sum, added)| *sum = sum.wrapping_add(*added));
        for each in traits {
            match each {
                Trait::Label { feature, label } => {
                    if latest.replace(feature) != Some(feature) {
                        self.centres.get(&feature).map(&mut add);
                    }
                    self.labels.get(&label).map(&mut add);
                }
                Trait::Number { feature, number } => {
                    let Some(Number { scale, loadings }) = self.numbers.get(&feature) else { continue };
                    let mut loading = loadings[2];
                    scale
                        .terms(number)
                        .iter()
                        .zip(loadings)
                        .for_each(|(term, own)| add_scaled(&mut loading, *term, own));
                    add(&whole(&loading));
                }
            }
        }
        const UNITS_A_STEP: i32 = (STEP / UNIT) as i32;
        sum.map(|sum| sum.saturating_add(UNITS_A_STEP / 2).div_euclid(UNITS_A_STEP).clamp(-127, 127) as i8)
    }

    pub fn unpack(packed: &[i8; DIMENSIONS]) -> Vector {
        packed.map(|steps| f32::from(steps) * STEP)
    }

    /// How to get from `earlier` to this, going by the visitors that this was fitted to.
    pub fn change_from(&self, earlier: &Projection, visitors: &[&[Trait]]) -> Change {
        let (mut products, mut squares) = ([[0.0; DIMENSIONS]; DIMENSIONS], [1e-3; DIMENSIONS]);
        for traits in visitors {
            let [new, old] = [self, earlier].map(|own| Projection::unpack(&own.of(traits.iter().copied())));
            products.iter_mut().zip(new).for_each(|(row, new)| add_scaled(row, new, &old));
            squares.iter_mut().zip(old).for_each(|(sum, old)| *sum += old * old);
        }
        // An old coordinate that few visitors now have is not blown up to fill a new one.
        let squares = squares.map(|sum: f32| sum.max(visitors.len() as f32));
        Change(products.map(|row| array::from_fn(|old| f64::from(row[old] / squares[old]))))
    }
}

impl Change {
    pub fn apply(&self, old: &[f64; DIMENSIONS]) -> [f64; DIMENSIONS] {
        self.0.map(|row| row.iter().zip(old).map(|(entry, old)| entry * old).sum())
    }
}

impl Scale {
    /// A line and a bend, as the young and the old may be alike. Each has about the spread of a label.
    fn terms(self, number: f32) -> [f32; 2] {
        let standard = ((f64::from(number) - self.mean) / self.deviation).clamp(-3.0, 3.0) as f32;
        [standard / 2.0, standard.abs() / 2.0]
    }
}

/// The sample as a sparse matrix. Centring would fill it in, so that is done by feature, in each product.
struct Table {
    columns: Vec<Column>,
    /// Each feature's hash, and its scale if it is a number.
    features: Vec<(u32, Option<Scale>)>,
    rows: Vec<Row>,
}

struct Column {
    feature: usize,
    /// The hash of a label, or which of a number's terms it is.
    key: u32,
    /// Over the visitors who have the feature.
    mean: f32,
    weight: f32,
}

#[derive(Default)]
struct Row {
    features: Vec<usize>,
    entries: Vec<(usize, f32)>,
}

impl Table {
    fn new(visitors: &[&[Trait]]) -> Table {
        let (mut holders, mut numbers) = (BTreeMap::<_, f32>::new(), BTreeMap::<_, Vec<f64>>::new());
        for each in visitors.iter().copied().flatten() {
            match *each {
                Trait::Label { feature, label } => *holders.entry((feature, label)).or_default() += 1.0,
                Trait::Number { feature, number } => numbers.entry(feature).or_default().push(number.into()),
            }
        }
        let mut labels: Vec<_> = holders.into_iter().filter(|(_, holders)| *holders >= FEWEST_HOLDERS).collect();
        labels.sort_by(|one, other| other.1.total_cmp(&one.1));
        let mut table = Table { columns: Vec::new(), features: Vec::new(), rows: Vec::new() };
        let (mut features, mut columns) = (HashMap::default(), HashMap::default());
        let labels = labels.into_iter().take(MOST_LABELS).map(|((feature, label), _)| (feature, None, label));
        let scales = numbers.into_iter().filter_map(|(feature, numbers)| Some((feature, scale_of(&numbers)?)));
        for (hash, scale, key) in
            labels.chain(scales.flat_map(|(hash, scale)| [0, 1].map(|key| (hash, Some(scale), key))))
        {
            let feature = *features.entry((hash, scale.is_some())).or_insert_with(|| {
                table.features.push((hash, scale));
                table.features.len() - 1
            });
            columns.insert((feature, key), table.columns.len());
            table.columns.push(Column { feature, key, mean: 0.0, weight: 0.0 });
        }
        for traits in visitors {
            let mut row = Row::default();
            for each in *traits {
                let (Trait::Label { feature: hash, .. } | Trait::Number { feature: hash, .. }) = *each;
                let Some(&feature) = features.get(&(hash, matches!(each, Trait::Number { .. }))) else { continue };
                row.features.push(feature);
                match (*each, table.features[feature].1) {
                    (Trait::Number { number, .. }, Some(scale)) => {
                        row.entries
                            .extend((0..).zip(scale.terms(number)).map(|(key, term)| (columns[&(feature, key)], term)));
                    }
                    (Trait::Label { label, .. }, _) => {
                        row.entries.extend(columns.get(&(feature, label)).map(|&at| (at, 1.0)))
                    }
                    _ => {}
                }
            }
            row.features.dedup();
            table.rows.push(row);
        }
        table.weigh();
        table
    }

    fn weigh(&mut self) {
        let (mut having, mut moments) = (vec![0.0; self.features.len()], vec![(0.0, 0.0); self.columns.len()]);
        for row in &self.rows {
            row.features.iter().for_each(|&feature| having[feature] += 1.0);
            for &(column, value) in &row.entries {
                moments[column] = (moments[column].0 + f64::from(value), moments[column].1 + f64::from(value).powi(2));
            }
        }
        for (column, (sum, squares)) in self.columns.iter_mut().zip(moments) {
            let mean = sum / having[column.feature];
            let variance = (squares - sum * mean) / self.rows.len() as f64;
            (column.mean, column.weight) =
                (mean as f32, if variance > 1e-6 { variance.powf(-0.25) as f32 } else { 0.0 });
        }
    }

    /// Each column's weighted loading, and what takes away each feature's mean.
    fn loadings(&self, axes: &[Vector]) -> (Vec<Vector>, Vec<Vector>) {
        let loadings: Vec<_> =
            self.columns.iter().zip(axes).map(|(column, axis)| axis.map(|entry| entry * column.weight)).collect();
        let mut centres = vec![Vector::default(); self.features.len()];
        self.columns
            .iter()
            .zip(&loadings)
            .for_each(|(column, own)| add_scaled(&mut centres[column.feature], -column.mean, own));
        (loadings, centres)
    }

    fn times(&self, axes: &[Vector]) -> Vec<Vector> {
        let (loadings, centres) = self.loadings(axes);
        let score = |row: &Row| {
            let mut sum = Vector::default();
            row.features.iter().for_each(|&feature| add_scaled(&mut sum, 1.0, &centres[feature]));
            row.entries.iter().for_each(|&(column, value)| add_scaled(&mut sum, value, &loadings[column]));
            sum
        };
        self.rows.iter().map(score).collect()
    }

    fn transposed_times(&self, scores: &[Vector]) -> Vec<Vector> {
        let [mut sums, mut totals] =
            [self.columns.len(), self.features.len()].map(|count| vec![Vector::default(); count]);
        for (row, score) in self.rows.iter().zip(scores) {
            row.features.iter().for_each(|&feature| add_scaled(&mut totals[feature], 1.0, score));
            row.entries.iter().for_each(|&(column, value)| add_scaled(&mut sums[column], value, score));
        }
        for (sum, column) in sums.iter_mut().zip(&self.columns) {
            add_scaled(sum, -column.mean, &totals[column.feature]);
            *sum = sum.map(|entry| entry * column.weight);
        }
        sums
    }

    fn projection(&self, axes: &[Vector]) -> Projection {
        let ((loadings, centres), mut projection) = (self.loadings(axes), Projection::default());
        for (column, loading) in self.columns.iter().zip(loadings) {
            let ((feature, scale), centre) = (self.features[column.feature], centres[column.feature]);
            if let Some(scale) = scale {
                let number = projection.numbers.entry(feature).or_insert(Number { scale, loadings: [centre; 3] });
                number.loadings[column.key as usize] = loading;
            } else {
                projection.labels.insert(column.key, whole(&loading));
                projection.centres.insert(feature, whole(&centre));
            }
        }
        projection
    }
}

fn scale_of(numbers: &[f64]) -> Option<Scale> {
    let mean = numbers.iter().sum::<f64>() / numbers.len() as f64;
    let deviation = (numbers.iter().map(|number| (number - mean).powi(2)).sum::<f64>() / numbers.len() as f64).sqrt();
    (numbers.len() as f32 >= FEWEST_HOLDERS && deviation.is_normal()).then_some(Scale { mean, deviation })
}

fn whole(loading: &Vector) -> Loading {
    loading.map(|entry| (entry / UNIT) as i32)
}

/// Gram-Schmidt on the dimensions of `rows`, doing the same to `along`. One that adds nothing to those before becomes 0.
fn orthonormalise(rows: &mut [Vector], along: &mut [Vector]) {
    let first: f32 = rows.iter().map(|row| dot(row, row)).sum();
    for at in 0..DIMENSIONS {
        let mut products = Vector::default();
        rows.iter().for_each(|row| add_scaled(&mut products, row[at], row));
        let scale = if products[at] > 1e-5 * first { products[at].sqrt().recip() } else { 0.0 };
        let later: Vector = array::from_fn(|other| if other > at { -products[other] * scale } else { 0.0 });
        for row in rows.iter_mut().chain(&mut *along) {
            row[at] *= scale;
            let own = row[at];
            add_scaled(row, own, &later);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each visitor leans one way or the other, which shows in 30 of 200 rare habits. Some tell their age.
    fn visitors(count: usize, seed: u64) -> Vec<(f32, Vec<Trait>)> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let visitor = |_| {
            let lean = rng.random_range(-1.0..1.0_f32);
            let chance = |label| if label < 30 { 0.1 + [0.1, -0.1][label as usize % 2] * lean } else { 0.05 };
            let habits = (0..200).filter(|&label| rng.random::<f32>() < chance(label));
            let mut traits: Vec<_> = habits.map(|label| Trait::Label { feature: 1, label }).collect();
            traits.extend(
                rng.random_bool(0.7).then(|| Trait::Number { feature: 2, number: rng.random_range(18.0..80.0) }),
            );
            (lean, traits)
        };
        (0..count).map(visitor).collect()
    }

    fn traits(visitors: &[(f32, Vec<Trait>)]) -> Vec<&[Trait]> {
        visitors.iter().map(|(_, traits)| &traits[..]).collect()
    }

    fn project(projection: &Projection, traits: &[Trait]) -> Vector {
        Projection::unpack(&projection.of(traits.iter().copied()))
    }

    #[test]
    fn coordinates_are_white_and_hold_nearly_all_that_the_best_linear_guess_at_a_hidden_lean_does() {
        let (projection, fresh) = (Projection::fit(&traits(&visitors(8_000, 1))), visitors(8_000, 2));
        let (mut covariances, mut with_lean) = ([Vector::default(); DIMENSIONS], Vector::default());
        for (lean, traits) in &fresh {
            let x = project(&projection, traits);
            covariances.iter_mut().zip(x).for_each(|(row, own)| add_scaled(row, own / 8_000.0, &x));
            add_scaled(&mut with_lean, lean * 3f32.sqrt() / 8_000.0, &x);
        }
        for (at, row) in covariances.iter().enumerate() {
            assert!(
                row.iter().enumerate().all(|(other, entry)| (entry - f32::from(at == other)).abs() < 0.25),
                "{row:?}"
            );
        }
        // The signed count of the 30 habits has a variance of 3 from the lean and 2.6 from chance.
        assert!(dot(&with_lean, &with_lean) > 0.9 * 3.0 / 5.6, "{with_lean:?}");
        assert_eq!(project(&projection, &[]), Vector::default());
    }

    #[test]
    fn dimensions_beyond_those_of_the_features_are_zero() {
        let rows: Vec<_> = (0..90).map(|visitor| [Trait::Label { feature: 1, label: visitor % 3 }]).collect();
        let projection = Projection::fit(&rows.iter().map(|row| &row[..]).collect::<Vec<_>>());
        let x = project(&projection, &rows[0]);
        assert!((dot(&x, &x) - 2.0).abs() < 0.1 && x[2..].iter().all(|&entry| entry == 0.0), "{x:?}");
    }

    #[test]
    fn a_change_carries_a_strong_direction_from_one_fit_to_the_next() {
        let (early, late) = (visitors(4_000, 1), visitors(4_000, 2));
        let [old, new] = [&early, &late].map(|visitors| Projection::fit(&traits(visitors)));
        let lean_of = |projection: &Projection| {
            let mut sum = Vector::default();
            late.iter().for_each(|(lean, traits)| add_scaled(&mut sum, lean / 4_000.0, &project(projection, traits)));
            sum
        };
        let carried =
            new.change_from(&old, &traits(&late)).apply(&lean_of(&old).map(f64::from)).map(|entry| entry as f32);
        assert!(dot(&carried, &lean_of(&new)) > 0.8 * dot(&lean_of(&new), &lean_of(&new)));
    }
}
