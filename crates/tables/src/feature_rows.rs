//! The features of many users or items, with each name and label stored once.

use foldhash::HashMap;
use masthead_engine::Features;
use masthead_engine::features::Value;

/// A feature's number, or one of its categories or members.
#[derive(Clone, Debug, PartialEq)]
pub struct RawTerm {
    pub feature: String,
    pub label: Option<String>,
    /// Whether some row spells the number 0.
    pub has_zero: bool,
}

/// Sparse rows. They leave out 0 and `false`, so that wide columns of flags take no more room than a set.
#[derive(Clone, Debug, PartialEq)]
pub struct FeatureRows {
    pub terms: Vec<RawTerm>,
    /// Where each row starts in `entries`, and then where the last one ends.
    pub starts: Vec<usize>,
    /// An index into `terms`, and the number, or 1 for a label. No row has a term twice.
    pub entries: Vec<(u32, f32)>,
}

impl FeatureRows {
    pub fn row(&self, index: usize) -> &[(u32, f32)] {
        &self.entries[self.starts[index]..self.starts[index + 1]]
    }

    /// Appends a row's features to `features`.
    pub fn add_to(&self, index: usize, features: &mut Features) {
        let term = |entry: &(u32, f32)| &self.terms[entry.0 as usize];
        for run in self.row(index).chunk_by(|one, other| term(one).feature == term(other).feature) {
            let labels: Vec<_> = run.iter().filter_map(|entry| term(entry).label.as_deref()).collect();
            let value = if labels.is_empty() { Value::Number(run[0].1.into()) } else { Value::Set(labels) };
            features.push(&term(&run[0]).feature, &value);
        }
    }

    /// Removes the rows at `indexes`, which are in order.
    pub(crate) fn remove(&mut self, indexes: &[usize]) {
        let mut starts = vec![0];
        for (_, bounds) in self.starts.windows(2).enumerate().filter(|(row, _)| indexes.binary_search(row).is_err()) {
            let end = starts[starts.len() - 1];
            self.entries.copy_within(bounds[0]..bounds[1], end);
            starts.push(end + bounds[1] - bounds[0]);
        }
        self.entries.truncate(starts[starts.len() - 1]);
        self.starts = starts;
    }
}

impl<'f> FromIterator<&'f Features> for FeatureRows {
    fn from_iter<I: IntoIterator<Item = &'f Features>>(rows: I) -> FeatureRows {
        let (mut builder, mut indexes) = (Builder::new([]), HashMap::default());
        for features in rows {
            for (name, value) in features.iter() {
                let index = *indexes.entry(name).or_insert_with(|| builder.add_feature(name));
                builder.push(index, &value);
            }
            builder.end_row();
        }
        builder.finish()
    }
}

pub(crate) struct Builder<'n> {
    features: Vec<Feature<'n>>,
    terms: Vec<Term>,
    starts: Vec<usize>,
    entries: Vec<(u32, f32)>,
}

struct Feature<'n> {
    name: &'n str,
    has_zero: bool,
    number: Option<u32>,
    labels: HashMap<Box<str>, u32>,
}

struct Term {
    feature: usize,
    label: Option<String>,
    /// Counted from 1.
    last_row: usize,
}

impl<'n> Builder<'n> {
    pub(crate) fn new(names: impl IntoIterator<Item = &'n str>) -> Builder<'n> {
        let mut builder = Builder { features: Vec::new(), terms: Vec::new(), starts: vec![0], entries: Vec::new() };
        for name in names {
            builder.add_feature(name);
        }
        builder
    }

    fn add_feature(&mut self, name: &'n str) -> usize {
        self.features.push(Feature { name, has_zero: false, number: None, labels: HashMap::default() });
        self.features.len() - 1
    }

    #[inline]
    pub(crate) fn push(&mut self, feature: usize, value: &Value<'_>) {
        match value {
            Value::Number(0.0) => self.features[feature].has_zero = true,
            Value::Number(number) => self.put(feature, None, (*number as f32).clamp(f32::MIN, f32::MAX)),
            Value::Category("false") => {}
            Value::Category(label) => self.put(feature, Some(label), 1.0),
            Value::Set(labels) => labels.iter().for_each(|label| self.put(feature, Some(label), 1.0)),
        }
    }

    /// Returns how many entries the row has.
    pub(crate) fn end_row(&mut self) -> usize {
        self.starts.push(self.entries.len());
        self.entries.len() - self.starts[self.starts.len() - 2]
    }

    /// Makes room for `rows` like those of `sample`, if it can: growing by steps would touch twice the memory.
    pub(crate) fn expect(&mut self, rows: usize, sample: &Builder<'_>) {
        let entries = 1.1 * rows as f64 * sample.entries.len() as f64 / sample.starts.len() as f64;
        self.starts.try_reserve(rows).and_then(|()| self.entries.try_reserve(entries as usize)).ok();
    }

    /// Adds the rows of a builder that was made with the same names.
    pub(crate) fn append(&mut self, other: Builder<'_>) {
        let own: Vec<u32> = other.terms.iter().map(|term| self.term(term.feature, term.label.as_deref())).collect();
        self.features.iter_mut().zip(other.features).for_each(|(own, other)| own.has_zero |= other.has_zero);
        self.starts.extend(other.starts[1..].iter().map(|start| start + self.entries.len()));
        self.entries.extend(other.entries.into_iter().map(|(term, value)| (own[term as usize], value)));
    }

    pub(crate) fn finish(self) -> FeatureRows {
        let raw = |Term { feature, label, .. }| {
            let Feature { name, has_zero, .. } = self.features[feature];
            RawTerm { feature: name.into(), label, has_zero }
        };
        FeatureRows { terms: self.terms.into_iter().map(raw).collect(), starts: self.starts, entries: self.entries }
    }

    #[inline]
    fn put(&mut self, feature: usize, label: Option<&str>, value: f32) {
        let (term, row) = (self.term(feature, label), self.starts.len());
        if std::mem::replace(&mut self.terms[term as usize].last_row, row) != row {
            self.entries.push((term, value));
        }
    }

    #[inline]
    fn term(&mut self, index: usize, label: Option<&str>) -> u32 {
        let feature = &mut self.features[index];
        let known = label.map_or(feature.number, |label| feature.labels.get(label).copied());
        known.unwrap_or_else(|| {
            let term = self.terms.len() as u32;
            match label {
                Some(label) => feature.labels.extend([(label.into(), term)]),
                None => feature.number = Some(term),
            }
            self.terms.push(Term { feature: index, label: label.map(String::from), last_row: 0 });
            term
        })
    }
}
