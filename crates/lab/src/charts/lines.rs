//! Lines, with a band for each one's intervals.

use maud::{Markup, html};

use super::axis::Scale;
use super::{Axis, Chart, Unit, Value, canvas, class_of_series, legend, nothing_to_show};

const HEIGHT: f64 = 300.0;
/// A line with more points than this is a curve, and they are not marked.
const MOST_MARKED: usize = 40;

#[derive(Clone, Debug)]
pub struct Lines {
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    /// Marks where y equals x, as for chance on an ROC curve.
    pub diagonal: bool,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub name: String,
    /// Joined in this order. The line breaks at a missing value.
    pub points: Vec<(f64, Value)>,
}

impl Series {
    pub fn new(name: impl Into<String>, points: impl IntoIterator<Item = (f64, Value)>) -> Series {
        Series { name: name.into(), points: points.into_iter().collect() }
    }

    fn stretches(&self) -> impl Iterator<Item = &[(f64, Value)]> {
        self.points.split(|(_, value)| !value.is_known()).filter(|stretch| !stretch.is_empty())
    }
}

impl Lines {
    pub fn new(x: Axis, y: Axis) -> Lines {
        Lines { x, y, series: Vec::new(), diagonal: false }
    }

    fn band(series: &Series, x: &Scale, y: &Scale) -> Markup {
        html! {
            @for stretch in series.stretches().filter(|stretch| stretch.iter().any(|point| point.1.interval.is_some())) {
                @let edge = |end: usize| stretch.iter().map(move |(at, value)| (*at, value.ends()[end]));
                @let outline = path(edge(0).chain(edge(1).rev()), x, y);
                @if stretch.len() == 1 { polyline.whisker points=(outline) {} } @else { polygon.band points=(outline) {} }
            }
        }
    }

    fn line(&self, series: &Series, x: &Scale, y: &Scale) -> Markup {
        html! {
            @for stretch in series.stretches() {
                polyline.line points=(path(stretch.iter().map(|(at, value)| (*at, value.figure)), x, y)) {}
                @for (at, value) in stretch.iter().filter(|_| series.points.len() <= MOST_MARKED || stretch.len() == 1) {
                    circle cx=(x.pixel(*at)) cy=(y.pixel(value.figure)) r="2.8" {
                        title { (series.name) " at " (self.x.unit.spell(*at)) ": " (self.y.unit.spell_in_full(*value)) }
                    }
                }
            }
        }
    }
}

impl Chart for Lines {
    fn draw(&self, width: f64) -> Markup {
        let (left, right, top, bottom) = (62.0, width - 20.0, 28.0, HEIGHT - 42.0);
        let points = || self.series.iter().flat_map(|series| &series.points).filter(|point| point.1.is_known());
        let spacing = if self.x.unit == Unit::Count { 36.0 } else { 64.0 };
        let x = self.x.scale(points().map(|point| Value::exact(point.0)), [left + 8.0, right], spacing);
        let y = self.y.scale(points().map(|point| point.1), [bottom, top], 30.0);
        let Some((x, y)) = x.zip(y) else { return nothing_to_show() };
        let shared = [x.range[0].max(y.range[0]), x.range[1].min(y.range[1])];
        let content = html! {
            text.title x="0" y="12" { (self.y.title) }
            @for (tick, label) in &y.ticks {
                line.grid.zero[*tick == 0.0] x1=(left) x2=(right) y1=(y.pixel(*tick)) y2=(y.pixel(*tick)) {}
                text x=(left - 6.0) y=(y.pixel(*tick)) dy="4" text-anchor="end" { (label) }
            }
            @for (tick, label) in &x.ticks {
                line.grid x1=(x.pixel(*tick)) x2=(x.pixel(*tick)) y1=(bottom) y2=(bottom + 5.0) {}
                text x=(x.pixel(*tick)) y=(bottom + 19.0) text-anchor="middle" { (label) }
            }
            text.title x=((left + right) / 2.0) y=(HEIGHT - 4.0) text-anchor="middle" { (self.x.title) }
            @if self.diagonal && shared[0] < shared[1] {
                polyline.guide points=(path(shared.into_iter().map(|end| (end, end)), &x, &y)) {}
            }
            @for (index, series) in self.series.iter().enumerate() {
                g class=(class_of_series(index)) { (Lines::band(series, &x, &y)) }
            }
            @for (index, series) in self.series.iter().enumerate() {
                g class=(class_of_series(index)) { (self.line(series, &x, &y)) }
            }
        };
        html! {
            (legend(self.series.iter().map(|series| series.name.as_str())))
            (canvas(width, HEIGHT, &format!("{} against {}", self.y.title, self.x.title), content))
        }
    }
}

fn path(points: impl Iterator<Item = (f64, f64)>, x: &Scale, y: &Scale) -> String {
    let mut pixels: Vec<_> = points.map(|point| format!("{},{}", x.pixel(point.0), y.pixel(point.1))).collect();
    pixels.dedup();
    pixels.join(" ")
}
