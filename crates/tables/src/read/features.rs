//! The columns that are not reserved, as features.

use std::borrow::Cow;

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
        let names = self.feature_names()?;
        let columns: Vec<_> = names.iter().map(|(column, _)| *column).collect();
        let narrowest = || vec![FeatureKind::Number; columns.len()];
        let mut kinds = narrowest();
        let widen = |kinds: &mut Vec<FeatureKind>, row: &Row<'_>| {
            kinds.iter_mut().zip(&columns).for_each(|(kind, column)| *kind = kind_in(row, *column).max(*kind));
            Ok(())
        };
        if !columns.is_empty() {
            self.fold(&columns, &|_, _| {}, narrowest, widen, |found| {
                kinds.iter_mut().zip(found).for_each(|(kind, found)| *kind = found.max(*kind));
            })?;
        }
        Ok(FeatureColumns(
            names.into_iter().zip(kinds).map(|((column, name), kind)| (column, name.into(), kind)).collect(),
        ))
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
        let (mut features, mut count, mut scratch) = (Features::default(), 0, String::new());
        for (column, name, kind) in self.0.iter().filter(|(column, ..)| !row.is_missing(Some(*column))) {
            let column = Some(*column);
            let labels = match (kind, row.cell(column)) {
                (FeatureKind::Number, _) => {
                    features.push(name, &Value::Number(row.required(column, row.number(column)?)?));
                    1
                }
                (FeatureKind::Category, Cell::Untyped(cell)) => {
                    let category = text::boolean(cell.trim()).map_or_else(|| text::category(cell), Cow::Borrowed);
                    features.push(name, &Value::Category(&category));
                    1
                }
                (FeatureKind::Category, _) => {
                    features.push(name, &Value::Category(row.required(column, row.text(column, &mut scratch)?)?));
                    1
                }
                (FeatureKind::Set, _) => {
                    let members = row.required(column, row.set(column)?)?;
                    features.push(name, &Value::Set(members.iter().map(AsRef::as_ref).collect()));
                    members.len()
                }
            };
            count += labels;
            if count > limits::FEATURES {
                return Err(
                    row.error(column, format_args!("the row is over the limit of {} features", limits::FEATURES))
                );
            }
        }
        Ok(features)
    }
}
