//! CSV, TSV, Parquet and JSON Lines tables for Masthead, in and out.
//!
//! [`Table`] streams the rows of any table, whatever its format. [`ImpressionReader`] and [`read_items`] give those
//! rows their meaning, and [`ImpressionWriter`] writes a log that reads back as it was.

mod assignments;
mod cells;
mod error;
mod factors;
mod feature_rows;
mod graph;
mod impressions;
mod item_writer;
mod items;
mod names;
mod observations;
mod predictions;
mod read;
mod scores;
mod spelling;
mod users;
mod write;

pub use assignments::AssignmentWriter;
pub use cells::{Cell, Cells, read_cells};
pub use error::{Error, Place, Result};
pub use factors::write_factors;
pub use feature_rows::{FeatureRows, RawTerm};
pub use graph::{Graph, read_graph};
pub use impressions::{Impression, ImpressionColumns, ImpressionReader, ImpressionWriter, Pool};
pub use item_writer::ItemWriter;
pub use items::read_items;
pub use names::Layout;
pub use observations::{Observation, ObservationReader, Purpose};
pub use predictions::PredictionWriter;
pub use read::{Column, FeatureColumns, FeatureKind, Foreign, Frame, Progress, ReadOptions, Row, Table};
pub use scores::{Score, ScoreColumns, read_scores};
pub use spelling::number::Decimal;
pub use spelling::time::TimeFormat;
pub use users::{Interests, Users, read_users};
pub use write::draft_beside;
