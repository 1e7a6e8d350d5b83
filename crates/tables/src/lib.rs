//! CSV, TSV, Parquet and JSON Lines tables for Masthead, in and out.

mod error;
mod impressions;
mod names;
mod spelling;
mod write;

pub use error::{Error, Place, Result};
pub use impressions::{FeatureKind, Impression, ImpressionColumns, ImpressionWriter, Pool};
