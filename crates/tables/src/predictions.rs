//! Writes a table's own rows again, with a `prediction` column.

use std::ops::ControlFlow;
use std::path::Path;

use masthead_engine::features::Value;

use crate::error::{Error, Result};
use crate::names::folded;
use crate::read::{Cell, Column, FeatureColumns, FeatureKind, Row, Table};
use crate::write::{Field, Kind, TableWriter};

const PREDICTION: &str = "prediction";
const IDS: [&str; 5] = ["user", "item", "module", "visit", "bucket"];

/// The file appears only once [`PredictionWriter::write`] succeeds.
pub struct PredictionWriter<'t> {
    table: &'t Table,
    writer: TableWriter,
    columns: FeatureColumns,
    roles: Vec<Role>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Id,
    Time,
    Value(FeatureKind),
}

impl<'t> PredictionWriter<'t> {
    pub(crate) fn create(path: &Path, table: &'t Table) -> Result<PredictionWriter<'t>> {
        let columns = table.with_kinds(table.columns().filter(|(_, name)| folded(name) != PREDICTION).collect())?;
        let role = |(name, kind)| match name {
            "time" if kind != FeatureKind::Number => Role::Time,
            // As text, its bars part its members.
            "pool" if kind == FeatureKind::Category => Role::Id,
            _ if IDS.contains(&name) => Role::Id,
            _ => Role::Value(kind),
        };
        let roles: Vec<_> = columns.kinds().map(role).collect();
        let kinds = roles.iter().map(|role| match role {
            Role::Id | Role::Value(FeatureKind::Category) => Kind::Text,
            Role::Time => Kind::Time,
            Role::Value(FeatureKind::Number) => Kind::Number,
            Role::Value(FeatureKind::Set) => Kind::Set,
        });
        let names = columns.columns().map(|column| table.spelling_of(column).to_owned());
        let header: Vec<_> = names.zip(kinds).chain([(PREDICTION.into(), Kind::Number)]).collect();
        Ok(PredictionWriter { table, writer: TableWriter::create(path, &header)?, columns, roles })
    }

    /// Takes a prediction for each row, in the order of the table.
    pub fn write(mut self, predictions: impl IntoIterator<Item = f64>) -> Result<()> {
        let (table, wanted) = (self.table, self.columns.columns().collect::<Vec<_>>());
        let changed = || Error::new(table.path(), "the table changed while it was being read");
        let mut predictions = predictions.into_iter();
        table.for_each(&wanted, |row| {
            wanted.iter().enumerate().try_for_each(|(index, column)| self.copy(row, index, *column))?;
            self.writer.put(Some(Field::Number(predictions.next().ok_or_else(changed)?)));
            self.writer.end_row().map(ControlFlow::Continue)
        })?;
        if predictions.next().is_some() { Err(changed()) } else { self.writer.finish().map(drop) }
    }

    fn copy(&mut self, row: &Row<'_>, index: usize, column: Column) -> Result<()> {
        let (column, writer) = (Some(column), &mut self.writer);
        match (self.roles[index], row.cell(column)) {
            (Role::Id, _) => {
                let is_item = column == self.table.column("item");
                let is_kept = is_item || !row.is_missing(column);
                writer.put(row.text(column, &mut String::new())?.filter(|_| is_kept).map(Field::Id));
            }
            _ if row.is_missing(column) => writer.put(None),
            (Role::Time, _) => writer.put(row.time(column)?.map(Field::Time)),
            (Role::Value(FeatureKind::Number), Cell::Integer(integer)) => writer.put(Some(Field::Whole(*integer))),
            (Role::Value(FeatureKind::Number), Cell::Untyped(text)) if let Ok(integer) = text.parse() => {
                writer.put(Some(Field::Whole(integer)));
            }
            (Role::Value(_), _) => self.columns.with_value(row, index, |value| {
                writer.put(Some(match value {
                    Value::Number(number) => Field::Number(*number),
                    Value::Category(category) => Field::Category(category),
                    Value::Set(members) => Field::Set(members),
                }));
            })?,
        }
        Ok(())
    }
}
