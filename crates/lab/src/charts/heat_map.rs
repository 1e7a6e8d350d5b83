//! A grid of ratios, coloured by how far each is from 1. It is an HTML table, so that long labels wrap.

use maud::{Markup, html};

use super::{Chart, Unit, nothing_to_show, shorten};

/// The colour is full at this many times, or at one over it.
const FULLEST: f64 = 3.0;

#[derive(Clone, Debug)]
pub struct HeatMap {
    pub columns: Vec<String>,
    /// Each has a cell for every column.
    pub rows: Vec<(String, Vec<Heat>)>,
}

#[derive(Clone, Debug)]
pub struct Heat {
    /// NaN leaves the cell empty.
    pub ratio: f64,
    /// Too little is known to trust it, so it is hatched.
    pub thin: bool,
    /// Shown under the pointer.
    pub detail: String,
}

impl Chart for HeatMap {
    fn draw(&self, _: f64) -> Markup {
        if self.rows.is_empty() || self.columns.is_empty() {
            return nothing_to_show();
        }
        html! {
            ul.legend {
                @for ratio in [1.0 / FULLEST, 0.5, 1.0, 2.0, FULLEST] {
                    li { i.heat style=(tint(ratio)) {} (format!("{ratio:.1}×")) }
                }
                li { i.heat.thin {} "too little data" }
            }
            div.scrolls {
                table.heat-map {
                    tr { td {} @for column in &self.columns { th scope="col" title=(column) { (shorten(column, 40)) } } }
                    @for (label, cells) in &self.rows {
                        tr {
                            th scope="row" title=(label) { (shorten(label, 120)) }
                            @for Heat { ratio, thin, detail } in cells {
                                td.heat.thin[*thin] style=(tint(*ratio)) title=(detail) {
                                    @if ratio.is_nan() { (Unit::Number.spell(*ratio)) } @else { (format!("{ratio:.2}")) }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn tint(ratio: f64) -> String {
    let strength = if ratio.is_nan() { 0.0 } else { ratio.log(FULLEST).abs().min(1.0) };
    format!("--tint:var(--{});--strength:{:.0}%", if ratio < 1.0 { "below" } else { "above" }, 100.0 * strength)
}
