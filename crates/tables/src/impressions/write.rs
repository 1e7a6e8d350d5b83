//! Writes a log.

use std::path::Path;

use foldhash::HashMap;
use masthead_engine::Features;
use masthead_engine::features::Value;

use super::{FeatureKind, Impression, ImpressionColumns, LAYOUT, OUTCOME_PREFIX};
use crate::error::{Error, Result, quoted};
use crate::write::{Field, Kind, TableWriter};

/// A reserved column: its name and kind, whether a log has it, and its value in a row.
type Reserved = (&'static str, Kind, fn(&ImpressionColumns) -> bool, Getter);
type Getter = for<'a> fn(&Impression<'a>) -> Option<Field<'a>>;

const RESERVED: [Reserved; 17] = [
    ("time", Kind::Time, |_| true, |row| Some(Field::Time(row.time))),
    ("visit", Kind::Text, |has| has.visit, |row| row.visit.map(Field::Id)),
    ("user", Kind::Text, |has| has.user, |row| row.user.map(Field::Id)),
    ("module", Kind::Text, |has| has.module, |row| row.module.map(Field::Id)),
    ("slot", Kind::Integer, |has| has.slot, |row| Some(Field::Integer(row.slot.into()))),
    ("item", Kind::Text, |_| true, |row| Some(Field::Id(row.item))),
    ("click", Kind::Integer, |_| true, |row| Some(Field::Integer(row.click.into()))),
    ("propensity", Kind::Number, |has| has.propensity, |row| row.propensity.map(Field::Number)),
    (
        "propensity_given_above",
        Kind::Number,
        |has| has.propensity_given_above,
        |row| row.propensity_given_above.map(Field::Number),
    ),
    (
        "propensity_across_buckets",
        Kind::Number,
        |has| has.propensity_across_buckets,
        |row| row.propensity_across_buckets.map(Field::Number),
    ),
    ("pool", Kind::Text, |has| has.pool, |row| row.pool.map(Field::Pool)),
    ("bucket", Kind::Text, |has| has.bucket, |row| row.bucket.map(Field::Id)),
    ("weight", Kind::Number, |has| has.weight, |row| Some(Field::Number(row.weight))),
    ("click_other", Kind::Integer, |has| has.click_other, |row| Some(Field::Integer(row.click_other.into()))),
    (
        "past_clicks",
        Kind::Integer,
        |has| has.past_clicks,
        |row| row.past_clicks.map(|count| Field::Integer(count.into())),
    ),
    ("gap", Kind::Integer, |has| has.gap, |row| Some(Field::Integer(row.gap.into()))),
    ("ruled", Kind::Integer, |has| has.ruled, |row| Some(Field::Integer(row.ruled.into()))),
];

/// Streams a log to a file, which appears only once [`ImpressionWriter::finish`] succeeds.
pub struct ImpressionWriter {
    table: TableWriter,
    reserved: Vec<Getter>,
    outcomes: usize,
    feature_kinds: Vec<FeatureKind>,
    feature_columns: HashMap<String, usize>,
}

/// Features in the order of one writer's columns.
pub struct FeatureCells<'a>(Vec<Option<Value<'a>>>);

impl ImpressionWriter {
    /// The extension picks the format: `parquet`, or `csv`, `tsv` or `jsonl` with an optional `.gz` or `.zst`.
    pub fn create(path: &Path, columns: &ImpressionColumns) -> Result<ImpressionWriter> {
        let reserved = || RESERVED.iter().filter(|(_, _, present, _)| present(columns));
        let outcomes = columns.outcomes.iter().map(|name| (format!("{OUTCOME_PREFIX}{name}"), Kind::Number));
        let features = columns.features.iter().map(|(name, kind)| {
            let kind = match kind {
                FeatureKind::Number => Kind::Number,
                FeatureKind::Category => Kind::Text,
                FeatureKind::Set => Kind::Set,
            };
            (LAYOUT.column_of_feature(name).into_owned(), kind)
        });
        let header: Vec<_> =
            reserved().map(|&(name, kind, ..)| (name.to_owned(), kind)).chain(outcomes).chain(features).collect();
        Ok(ImpressionWriter {
            table: TableWriter::create(path, &header)?,
            reserved: reserved().map(|&(.., getter)| getter).collect(),
            outcomes: columns.outcomes.len(),
            feature_kinds: columns.features.iter().map(|&(_, kind)| kind).collect(),
            feature_columns: columns.features.iter().map(|(name, _)| name.clone()).zip(0..).collect(),
        })
    }

    /// Values and features that were given no column are left out. A feature is widened to its column's kind.
    pub fn write(&mut self, row: &Impression<'_>) -> Result<()> {
        self.write_with(row, &self.lay_out(row.features)?)
    }

    /// Writes `row` with `features` in place of its own. The rows of a visit can so share one unpacking of them.
    pub fn write_with(&mut self, row: &Impression<'_>, FeatureCells(features): &FeatureCells<'_>) -> Result<()> {
        for getter in &self.reserved {
            self.table.put(getter(row));
        }
        for outcome in 0..self.outcomes {
            self.table.put(row.outcomes.get(outcome).copied().flatten().map(Field::Number));
        }
        for (value, &kind) in features.iter().zip(&self.feature_kinds) {
            let mut put_label = |label: &str| match kind {
                FeatureKind::Set => self.table.put(Some(Field::Set(&[label]))),
                _ => self.table.put(Some(Field::Category(label))),
            };
            match value {
                Some(Value::Category(category)) => put_label(category),
                Some(Value::Number(number)) if kind > FeatureKind::Number => put_label(&number.to_string()),
                Some(Value::Number(number)) => self.table.put(Some(Field::Number(*number))),
                Some(Value::Set(members)) => self.table.put(Some(Field::Set(members))),
                None => self.table.put(None),
            }
        }
        self.table.end_row()
    }

    /// Puts the file in place, and returns the number of rows. Dropping the writer instead leaves nothing behind.
    pub fn finish(self) -> Result<u64> {
        self.table.finish()
    }

    pub fn lay_out<'a>(&self, features: Option<&'a Features>) -> Result<FeatureCells<'a>> {
        let mut values = vec![None; self.feature_kinds.len()];
        for (name, value) in features.into_iter().flat_map(|features| features.iter()) {
            let Some(&column) = self.feature_columns.get(name) else { continue };
            let (found, declared) = (FeatureKind::of(&value), self.feature_kinds[column]);
            if found > declared {
                let cause = format!("the feature {} has a {found:?} in a {declared:?} column", quoted(name));
                return Err(Error::new(self.table.path(), cause));
            }
            values[column] = Some(value);
        }
        Ok(FeatureCells(values))
    }
}
