//! Picks the terms to fit on, and brings their numbers to one size.

use masthead_engine::segmentation::{Meaning, Scale, Term};
use masthead_models::segments::selection::by_support;
use masthead_models::sparse::Sparse;
use masthead_tables::{FeatureRows, RawTerm};

/// Rows as an `Encoder` of `terms` would make them.
pub(crate) struct Columns {
    pub terms: Vec<Term>,
    pub rows: Sparse,
}

/// Of a term's values other than zero.
#[derive(Clone, Copy, Default)]
struct Moments {
    count: usize,
    /// The sums are of differences from this, the first value, which keeps their precision.
    first: f64,
    sum: f64,
    squares: f64,
}

impl Columns {
    pub fn of(features: FeatureRows, least_support: f64, most: usize) -> Columns {
        let FeatureRows { terms: raw, mut starts, mut entries } = features;
        let mut moments = vec![Moments::default(); raw.len()];
        entries.iter().for_each(|&(term, value)| moments[term as usize].add(value.into()));

        // In order of name, so that the order of the table's columns does not matter.
        let mut by_name: Vec<usize> = (0..raw.len()).collect();
        by_name.sort_unstable_by_key(|&term| (&raw[term].feature, &raw[term].label));
        let (holders, height): (Vec<_>, _) =
            (by_name.iter().map(|&term| moments[term].count).collect(), starts.len() - 1);
        let (mut terms, mut encodings) = (Vec::new(), vec![None; raw.len()]);
        for (kept, column) in by_support(&holders, height, least_support, most).into_iter().zip(0_u32..) {
            let index = by_name[kept as usize];
            let RawTerm { feature, label, has_zero } = raw[index].clone();
            let scale = label.is_none().then(|| moments[index].scale(has_zero, height));
            encodings[index] = Some((column, scale));
            terms.push(Term {
                feature,
                meaning: scale.map_or_else(|| Meaning::Label(label.unwrap_or_default()), Meaning::Number),
            });
        }

        // In place, as the entries are most of the memory.
        let (mut from, mut to) = (0, 0);
        for end in &mut starts[1..] {
            for at in from..*end {
                let (term, value) = entries[at];
                if let Some((column, scale)) = encodings[term as usize] {
                    entries[to] = (column, scale.map_or(value, |scale| scale.encode(value)));
                    to += 1;
                }
            }
            from = std::mem::replace(end, to);
        }
        entries.truncate(to);
        Columns { rows: Sparse::new(terms.len(), starts, entries), terms }
    }

    /// `kept` is in order.
    pub fn only(self, kept: &[u32]) -> Columns {
        let terms = kept.iter().map(|&column| self.terms[column as usize].clone()).collect();
        Columns { terms, rows: self.rows.with_columns(kept) }
    }
}

impl Moments {
    fn add(&mut self, value: f64) {
        if self.count == 0 {
            self.first = value;
        }
        self.count += 1;
        self.sum += value - self.first;
        self.squares += (value - self.first).powi(2);
    }

    /// A measure, such as age, is centred and has the spread of a label that half of the users have. A count or a
    /// flag keeps its zero, and its other values have the size of a label.
    fn scale(self, has_zero: bool, rows: usize) -> Scale {
        let shift = self.sum / self.count as f64;
        let (mean, variance) = (self.first + shift, self.squares / self.count as f64 - shift * shift);
        if !has_zero && 2 * self.count >= rows && variance > 0.0 {
            return Scale { origin: mean, unit: 2.0 * variance.sqrt() };
        }
        Scale { origin: 0.0, unit: (mean * mean + variance).sqrt().max(f64::MIN_POSITIVE) }
    }
}
