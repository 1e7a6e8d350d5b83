//! A table of text and figures.

use maud::{Markup, html};

use super::Chart;

#[derive(Clone, Debug)]
pub struct Table {
    pub header: Vec<String>,
    /// How many columns come first and hold words. The rest hold figures, and are set to the right.
    pub labels: usize,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(header: &[&str], labels: usize, rows: impl IntoIterator<Item = Vec<String>>) -> Table {
        Table { header: header.iter().map(|&name| name.into()).collect(), labels, rows: rows.into_iter().collect() }
    }
}

impl Chart for Table {
    fn draw(&self, _: f64) -> Markup {
        html! {
            div.scrolls {
                table.plain {
                    tr { @for (column, name) in self.header.iter().enumerate() { th.figure[column >= self.labels] { (name) } } }
                    @for row in &self.rows {
                        tr { @for (column, cell) in row.iter().enumerate() { td.figure[column >= self.labels] { (cell) } } }
                    }
                }
            }
        }
    }
}
