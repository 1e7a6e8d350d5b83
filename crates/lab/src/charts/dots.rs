//! Named rows of dots or bars, with a whisker for each interval.

use maud::{Markup, html};

use super::{Axis, Chart, Value, canvas, class_of_series, legend, nothing_to_show, shorten};

/// Ample for the average letter of a label.
const LETTER_WIDTH: f64 = 7.2;

#[derive(Clone, Debug)]
pub struct Dots {
    pub axis: Axis,
    /// The names of each row's values. Without any, a row has one value and a colour of its own.
    pub series: Vec<String>,
    pub rows: Vec<(String, Vec<Value>)>,
    /// Draws bars from 0 in place of dots.
    pub bars: bool,
}

impl Dots {
    pub fn new(axis: Axis) -> Dots {
        Dots { axis, series: Vec::new(), rows: Vec::new(), bars: false }
    }

    pub fn bars(axis: Axis) -> Dots {
        Dots { bars: true, ..Dots::new(axis.holding(0.0)) }
    }
}

impl Chart for Dots {
    fn draw(&self, width: f64) -> Markup {
        let longest = self.rows.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
        let letters = longest.clamp(2, (0.4 * width / LETTER_WIDTH) as usize);
        let (left, right) = ((letters as f64 * LETTER_WIDTH).round() + 20.0, width - 24.0);
        let values = self.rows.iter().flat_map(|(_, values)| values).copied();
        let Some(x) = self.axis.scale(values, [left, right], 56.0) else { return nothing_to_show() };
        let lane = if self.series.len() > 1 { 10.0 } else { 18.0 };
        let pitch = lane * self.series.len().max(1) as f64 + 12.0;
        let bottom = pitch * self.rows.len() as f64;
        let mark = |value: Value, y: f64| {
            let ([low, high], [zero, at]) = (value.ends(), [0.0, value.figure].map(|figure| x.pixel(figure)));
            html! {
                @if self.bars {
                    rect.bar x=(zero.min(at)) y=(y - lane / 2.0 + 1.0) width=((at - zero).abs().round()) height=(lane - 2.0) {}
                } @else {
                    circle cx=(at) cy=(y) r=(if self.series.len() > 1 { 3.5 } else { 5.0 }) {}
                }
                line.whisker x1=(x.pixel(low)) x2=(x.pixel(high)) y1=(y) y2=(y) {}
                @for (end, back) in [(low, 5.0), (high, -5.0)].into_iter().filter(|(end, _)| x.leaves_out(*end)) {
                    path.whisker d={ "M" (x.pixel(end) + back) "," (y - 3.0) "l" (-back) ",3l" (back) ",3" } {}
                }
            }
        };
        let content = html! {
            @for row in (0..self.rows.len()).step_by(2) {
                rect.stripe x="0" y=(pitch * row as f64) width=(width) height=(pitch) {}
            }
            @for (tick, label) in &x.ticks {
                line.grid.zero[*tick == 0.0] x1=(x.pixel(*tick)) x2=(x.pixel(*tick)) y1="0" y2=(bottom + 5.0) {}
                text x=(x.pixel(*tick)) y=(bottom + 19.0) text-anchor="middle" { (label) }
            }
            text.title x=((left + right) / 2.0) y=(bottom + 38.0) text-anchor="middle" { (self.axis.title) }
            @for (row, (label, values)) in self.rows.iter().enumerate() {
                @let top = pitch * row as f64;
                text.label x="6" y=(top + pitch / 2.0 + 4.0) { title { (label) } (shorten(label, letters)) }
                @for (index, value) in values.iter().enumerate().filter(|(_, value)| value.is_known()) {
                    @let name = self.series.get(index);
                    g class=(class_of_series(if name.is_some() { index } else { row })) {
                        title { (name.unwrap_or(label)) ": " (self.axis.unit.spell_in_full(*value)) }
                        (mark(*value, top + 6.0 + lane * (index as f64 + 0.5)))
                    }
                }
            }
        };
        html! {
            (legend(self.series.iter().map(String::as_str)))
            (canvas(width, bottom + 42.0, &self.axis.title, content))
        }
    }
}
