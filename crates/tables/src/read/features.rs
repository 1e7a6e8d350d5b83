//! The columns that are not reserved, as features.

use std::borrow::Cow;
use std::ops::ControlFlow;

use masthead_engine::features::Value;
use masthead_engine::{Features, limits};

use super::header::list;
use super::{Cell, Column, Row, Table};
use crate::error::{Error, Result, quoted};
use crate::names::folded;
use crate::spelling::number::{self, Unreadable};
use crate::spelling::text;

/// Each kind can hold the values of the kinds before it, so a column of mixed values takes their `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FeatureKind {
    Number,
    Category,
    Set,
}

impl FeatureKind {
    pub fn of(value: &Value<'_>) -> FeatureKind {
        match value {
            Value::Number(_) => FeatureKind::Number,
            Value::Category(_) => FeatureKind::Category,
            Value::Set(_) => FeatureKind::Set,
        }
    }
}

/// A table's features, each with the kind that fits all its values.
#[derive(Clone, Debug, Default)]
pub struct FeatureColumns(Vec<(Column, String, FeatureKind)>);

impl Table {
    /// The columns that the options pick as features, or else all that are not reserved, with the features' names.
    pub fn feature_names(&self) -> Result<Vec<(Column, &str)>> {
        let layout = &self.layout;
        let is_reserved = |name| layout.reserved().any(|r| r == name) || layout.member_of_family(name).is_some();
        let free = self.columns().filter(|(_, name)| !is_reserved(*name));
        let free: Vec<_> = free.map(|(column, name)| (column, layout.feature_of_column(name))).collect();
        let Some(picked) = &self.options.features else { return Ok(free) };
        let mut features = Vec::new();
        for wanted in picked.iter().map(|name| name.trim()).filter(|name| !name.is_empty()) {
            let exact = free.iter().find(|(column, name)| *name == wanted || self.names[column.0] == wanted);
            let Some(feature) = exact.or_else(|| free.iter().find(|(_, name)| folded(name) == folded(wanted))) else {
                let choices = if free.is_empty() { "none".into() } else { list(free.iter().map(|(_, name)| *name)) };
                let cause = format!("--features names {}, but the feature columns are {choices}", quoted(wanted));
                return Err(Error::new(&self.path, cause));
            };
            if !features.contains(feature) {
                features.push(*feature);
            }
        }
        Ok(features)
    }

    /// Reads the table once to find each feature's kind, so that the postcode `10115` is a category if `SW1` is.
    pub fn features(&self) -> Result<FeatureColumns> {
        self.with_kinds(self.feature_names()?)
    }

    pub(crate) fn with_kinds(&self, names: Vec<(Column, &str)>) -> Result<FeatureColumns> {
        let settled = self.kinds_from_the_start(&names.iter().map(|(column, _)| *column).collect::<Vec<_>>())?;
        let unsettled = names.iter().zip(&settled).filter(|(_, kind)| kind.is_none());
        let columns: Vec<_> = unsettled.map(|((column, _), _)| *column).collect();
        let blank = || vec![Census::default(); columns.len()];
        let mut censuses = blank();
        let count = |censuses: &mut Vec<Census>, row: &Row<'_>| {
            censuses.iter_mut().zip(&columns).for_each(|(census, column)| census.count(row, *column));
            Ok(())
        };
        if !columns.is_empty() {
            self.fold(&columns, &|_, _| {}, blank, count, |found| {
                censuses.iter_mut().zip(found).for_each(|(census, found)| census.add(found));
            })?;
        }
        let mut found = censuses.into_iter().map(Census::kind);
        let kinds = settled.into_iter().filter_map(|kind| kind.or_else(|| found.next()));
        Ok(FeatureColumns(
            names.into_iter().zip(kinds).map(|((column, name), kind)| (column, name.into(), kind)).collect(),
        ))
    }

    /// The kinds that no later row can change: a set, or that of any value in a table that is one part with types.
    fn kinds_from_the_start(&self, columns: &[Column]) -> Result<Vec<Option<FeatureKind>>> {
        const ROWS: usize = 1_000;
        let is_typed = matches!(&self.parts[..], [part] if part.is_typed());
        let (mut kinds, mut rows) = (vec![None; columns.len()], 0);
        self.for_each(columns, |row| {
            for (kind, column) in kinds.iter_mut().zip(columns).filter(|(_, column)| !row.is_missing(Some(**column))) {
                *kind = kind.or(Some(kind_in(row, *column)).filter(|kind| is_typed || *kind == FeatureKind::Set));
            }
            rows += 1;
            let is_done = rows == ROWS || kinds.iter().all(Option::is_some);
            Ok(if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(kinds)
    }
}

/// The cells of a column, by what they say of its kind.
#[derive(Clone, Copy, Default)]
struct Census {
    fractions: u64,
    /// Such as `#DIV/0!`, which may have strayed into a column of numbers. `17.4.1` has not.
    words: u64,
    /// Of the other cells.
    widest: Option<FeatureKind>,
}

impl Census {
    /// A word is a mistake if there are this many times as many fractions.
    const OUTNUMBERED: u64 = 20;

    #[inline]
    fn count(&mut self, row: &Row<'_>, column: Column) {
        match (kind_in(row, column), row.cell(Some(column))) {
            (FeatureKind::Number, Cell::Untyped(cell)) => {
                self.fractions += u64::from(cell.bytes().any(|byte| matches!(byte, b'.' | b',')))
            }
            (FeatureKind::Category, Cell::Untyped(cell)) if !matches!(cell.as_bytes(), [b'0'..=b'9' | b'\'', ..]) => {
                self.words += 1
            }
            (kind, _) => self.widest = self.widest.max(Some(kind)),
        }
    }

    fn add(&mut self, other: Census) {
        let (fractions, words) = (self.fractions + other.fractions, self.words + other.words);
        *self = Census { fractions, words, widest: self.widest.max(other.widest) };
    }

    /// A column of numbers stays one despite a mistake, which reading it then reports with its line.
    fn kind(self) -> FeatureKind {
        let has_labels = self.words * Census::OUTNUMBERED > self.fractions;
        self.widest.max(has_labels.then_some(FeatureKind::Category)).unwrap_or(FeatureKind::Number)
    }
}

fn kind_in(row: &Row<'_>, column: Column) -> FeatureKind {
    match row.cell(Some(column)) {
        _ if row.is_missing(Some(column)) => FeatureKind::Number,
        Cell::Integer(_) | Cell::Number(_) => FeatureKind::Number,
        Cell::JsonList(_) | Cell::ArrowList(..) => FeatureKind::Set,
        Cell::Untyped(cell) if cell.contains('|') => FeatureKind::Set,
        Cell::Untyped(cell) => {
            let is_code = matches!(cell.trim().as_bytes(), [b'0', b'0'..=b'9', ..]);
            let is_text = is_code || number::parse(cell.trim(), row.spelling()) == Err(Unreadable::NotANumber);
            if is_text { FeatureKind::Category } else { FeatureKind::Number }
        }
        _ => FeatureKind::Category,
    }
}

impl FeatureColumns {
    pub fn columns(&self) -> impl Iterator<Item = Column> {
        self.0.iter().map(|(column, ..)| *column)
    }

    pub fn kinds(&self) -> impl Iterator<Item = (&str, FeatureKind)> {
        self.0.iter().map(|(_, name, kind)| (name.as_str(), *kind))
    }

    /// A row's features, without those that it has no value for.
    pub fn read(&self, row: &Row<'_>) -> Result<Features> {
        let (mut features, mut count) = (Features::default(), 0);
        for (index, (column, name, _)) in self.0.iter().enumerate() {
            self.with_value(row, index, |value| {
                features.push(name, value);
                count += if let Value::Set(members) = value { members.len() } else { 1 };
            })?;
            check_count(row, Some(*column), count)?;
        }
        Ok(features)
    }

    /// Hands `accept` the row's value for the feature at `index`, if it has one.
    #[inline]
    pub(crate) fn with_value(&self, row: &Row<'_>, index: usize, accept: impl FnOnce(&Value<'_>)) -> Result<()> {
        let (column, kind) = (Some(self.0[index].0), self.0[index].2);
        match (kind, row.cell(column)) {
            _ if row.is_missing(column) => {}
            (FeatureKind::Number, _) => accept(&Value::Number(row.required(column, row.number(column)?)?)),
            (FeatureKind::Category, Cell::Untyped(cell)) => {
                let category = text::boolean(cell.trim()).map_or_else(|| text::category(cell), Cow::Borrowed);
                accept(&Value::Category(&category));
            }
            (FeatureKind::Category, _) => {
                accept(&Value::Category(row.required(column, row.text(column, &mut String::new())?)?));
            }
            (FeatureKind::Set, Cell::ArrowList(values, range)) if let Some(members) = values.texts(range) => {
                accept(&Value::Set(members));
            }
            (FeatureKind::Set, _) => {
                let members = row.required(column, row.set(column)?)?;
                accept(&Value::Set(members.iter().map(AsRef::as_ref).collect()));
            }
        }
        Ok(())
    }
}

#[inline]
pub(crate) fn check_count(row: &Row<'_>, column: Option<Column>, features: usize) -> Result<()> {
    if features > limits::FEATURES {
        return Err(row.error(column, format_args!("the row is over the limit of {} features", limits::FEATURES)));
    }
    Ok(())
}
