//! CSV, TSV, Parquet and JSON Lines tables for Masthead, in and out.
//!
//! [`Table`] streams the rows of any table, whatever its format. [`ImpressionReader`] and [`read_items`] give those
//! rows their meaning, and [`ImpressionWriter`] writes a log that reads back as it was.

mod error;
mod impressions;
mod item_writer;
mod items;
mod names;
mod read;
mod spelling;
mod write;

pub use error::{Error, Place, Result};
pub use impressions::{Impression, ImpressionColumns, ImpressionReader, ImpressionWriter, Pool};
pub use item_writer::ItemWriter;
pub use items::read_items;
pub use names::Layout;
pub use read::{Column, FeatureColumns, FeatureKind, Progress, ReadOptions, Row, Table};
pub use spelling::number::Decimal;
pub use spelling::time::TimeFormat;
