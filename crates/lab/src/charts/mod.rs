//! One HTML page of charts that needs no script, font or network. All text is escaped.
//!
//! ```
//! use masthead_lab::charts::{Axis, Lines, Page, Section, Series, Unit, Value};
//!
//! let mut curve = Lines::new(Axis::new("False positives", Unit::Percent), Axis::new("True positives", Unit::Percent));
//! curve.diagonal = true;
//! curve.series.push(Series::new("forest", [(0.0, 0.0), (0.2, 0.7), (1.0, 1.0)].map(|(x, y)| (x, Value::exact(y)))));
//! let mut page = Page::new("Models", "On 10,000 held-out rows");
//! page.sections.push(Section::half("ROC", "Higher is better.").with(&curve));
//! assert!(page.to_html().contains("<svg"));
//! ```

mod axis;
mod dots;
mod file;
mod heat_map;
mod lines;
mod page;
mod table;
#[cfg(test)]
mod tests;

use maud::{Markup, html};

pub use self::axis::{Axis, Unit};
pub use self::dots::Dots;
pub(crate) use self::file::PageFile;
pub use self::heat_map::{Heat, HeatMap};
pub use self::lines::{Lines, Series};
pub use self::page::{Headline, Page, Section};
pub use self::table::Table;

/// The style sheet has this many colours for series. After them they repeat, dashed or hollow.
const COLOURS: usize = 8;

/// Something that a [`Section`] can show.
pub trait Chart {
    /// `width` is the room for it, in pixels on a wide screen.
    fn draw(&self, width: f64) -> Markup;
}

/// A figure, with its interval if it has one. A figure that is NaN is left out; an end that is infinite runs off the chart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value {
    pub figure: f64,
    pub interval: Option<[f64; 2]>,
}

impl Value {
    pub const fn exact(figure: f64) -> Value {
        Value { figure, interval: None }
    }

    pub const fn within(figure: f64, low: f64, high: f64) -> Value {
        Value { figure, interval: Some([low, high]) }
    }

    fn is_known(&self) -> bool {
        self.figure.is_finite()
    }

    fn ends(&self) -> [f64; 2] {
        self.interval.unwrap_or([self.figure; 2])
    }
}

/// A series takes its colour from its place, so keep the order the same from chart to chart.
fn class_of_series(index: usize) -> String {
    format!("series colour-{}{}", index % COLOURS, if index >= COLOURS { " again" } else { "" })
}

/// Series without a name are left out.
fn legend<'a>(names: impl Iterator<Item = &'a str>) -> Markup {
    html! {
        ul.legend {
            @for (index, name) in names.enumerate().filter(|(_, name)| !name.is_empty()) {
                li { i class=(class_of_series(index)) {} (name) }
            }
        }
    }
}

fn canvas(width: f64, height: f64, description: &str, content: Markup) -> Markup {
    html! {
        div.scrolls {
            svg viewBox={ "0 0 " (width) " " (height) } style={ "min-width:" ((0.65 * width).round()) "px" }
                role="img" aria-label=(description) { (content) }
        }
    }
}

fn nothing_to_show() -> Markup {
    html! { p.note { "There is too little data for this chart." } }
}

/// At most `most` characters of it.
fn shorten(text: &str, most: usize) -> String {
    if text.chars().count() <= most { text.into() } else { text.chars().take(most - 1).chain(['…']).collect() }
}
