//! The options that every command which reads tables shares.

use masthead_tables::{Decimal, ReadOptions, TimeFormat};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading tables")]
pub struct TableOptions {
    /// Take your own column for a reserved one, as in item=article_id; repeat it for more
    #[arg(long = "column", value_name = "NAME=YOURS", value_parser = mapping)]
    columns: Vec<(String, String)>,
    /// The columns that are user features, or "" for none [default: all that are not reserved]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    features: Option<Vec<String>>,
    /// For times with two readings: day-first, month-first, seconds, milliseconds, excel, or a pattern like %Y%m%d
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<TimeFormat>,
    /// For numbers with two readings, like 1,200
    #[arg(long, value_name = "point|comma")]
    decimal: Option<Decimal>,
}

impl From<TableOptions> for ReadOptions {
    fn from(TableOptions { columns, features, time_format, decimal }: TableOptions) -> ReadOptions {
        ReadOptions { columns, features, time_format, decimal, frames: Vec::new() }
    }
}

fn mapping(text: &str) -> Result<(String, String), &'static str> {
    let (name, yours) =
        text.split_once('=').ok_or("expected a reserved name, = and your column, as in item=article_id")?;
    Ok((name.into(), yours.into()))
}
