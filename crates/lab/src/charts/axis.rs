//! How figures are spelt, and where they and their ticks fall along an axis.

use jiff::Timestamp;
use masthead_engine::Span;

use super::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Number,
    /// A number whose ticks are whole, such as a slot.
    Count,
    /// 0.25 is 25%.
    Percent,
    /// 0.25 is +25%. The axis holds and marks 0, and ends at −100% at the latest.
    Gain,
    /// Milliseconds since 1970, shown in UTC.
    Time,
}

impl Unit {
    /// To about three significant digits. A figure that is NaN is a dash.
    pub fn spell(self, figure: f64) -> String {
        let size = (figure * self.factor()).abs();
        match self {
            _ if figure.is_nan() => "–".into(),
            Unit::Time => spell_time(figure, "%-d %b %Y %H:%M"),
            Unit::Count => self.with_decimals(figure, 0),
            Unit::Gain => self.with_decimals(figure, usize::from(size < 100.0)),
            _ if size == 0.0 => self.with_decimals(figure, 0),
            _ => self.with_decimals(figure, (2.0 - size.log10().floor()).clamp(0.0, 6.0) as usize),
        }
    }

    /// Such as `1.20% to 1.45%`, or nothing if there is no interval.
    pub fn spell_interval(self, value: Value) -> String {
        let interval = value.interval.filter(|_| value.is_known());
        interval.map(|[low, high]| format!("{} to {}", self.spell(low), self.spell(high))).unwrap_or_default()
    }

    pub(super) fn spell_in_full(self, value: Value) -> String {
        let figure = self.spell(value.figure);
        if value.interval.is_some() { format!("{figure} ({})", self.spell_interval(value)) } else { figure }
    }

    fn factor(self) -> f64 {
        if matches!(self, Unit::Percent | Unit::Gain) { 100.0 } else { 1.0 }
    }

    fn with_decimals(self, figure: f64, decimals: usize) -> String {
        let digits = format!("{:.decimals$}", (figure * self.factor()).abs());
        let sign = match self {
            _ if digits.chars().all(|digit| matches!(digit, '0' | '.')) => "",
            _ if figure < 0.0 => "−",
            Unit::Gain => "+",
            _ => "",
        };
        if figure.is_infinite() {
            return format!("{sign}∞");
        }
        let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
        let thousands: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        format!("{sign}{}{fraction}{}", thousands.join(","), if self.factor() > 1.0 { "%" } else { "" })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub title: String,
    pub unit: Unit,
    /// Figures that the axis reaches whatever the data.
    pub holds: Vec<f64>,
}

impl Axis {
    pub fn new(title: impl Into<String>, unit: Unit) -> Axis {
        Axis { title: title.into(), unit, holds: Vec::from_iter((unit == Unit::Gain).then_some(0.0)) }
    }

    pub fn holding(mut self, figure: f64) -> Axis {
        self.holds.push(figure);
        self
    }

    /// Spans the values from one pixel to another, with a tick about every `spacing` pixels. There is no scale
    /// without a value.
    pub(super) fn scale(&self, values: impl Iterator<Item = Value>, pixels: [f64; 2], spacing: f64) -> Option<Scale> {
        let values: Vec<_> = values.filter(Value::is_known).collect();
        let widen = |[low, high]: [f64; 2], figure: f64| [low.min(figure), high.max(figure)];
        let figures = values.iter().map(|value| value.figure).chain(self.holds.iter().copied());
        let [least, most] = figures.fold([values.first()?.figure; 2], widen);

        // One wild interval must not flatten everything else.
        let mut widths: Vec<_> = values.iter().map(|value| value.ends()[1] - value.ends()[0]).collect();
        widths.retain(|width| width.is_finite());
        widths.sort_by(f64::total_cmp);
        let reach = widths.get(widths.len() / 2).map_or(0.0, |width| 1.5 * width).max((most - least) / 2.0);
        let reach = if self.unit == Unit::Gain { reach.min(most.max(1.0)) } else { reach };
        let ends = values.iter().flat_map(Value::ends).map(|end| end.clamp(least - reach, most + reach));
        let [mut low, mut high] = ends.fold([least, most], widen);
        if high - low <= 1e-9 * high.abs() {
            let margin = match self.unit {
                Unit::Time => Span::hours(1).0 as f64,
                Unit::Count => 1.0,
                _ => (high.abs() / 10.0).max(0.01),
            };
            (low, high) = (low - margin, high + margin);
        }

        let step = self.step((high - low) * spacing / (pixels[1] - pixels[0]).abs());
        if !matches!(self.unit, Unit::Time | Unit::Count) {
            (low, high) = ((low / step + 1e-9).floor() * step, (high / step - 1e-9).ceil() * step);
        }
        if self.unit == Unit::Gain && least >= -1.0 {
            low = low.max(-1.0);
        }
        let multiples = (low / step - 1e-9).ceil() as i64..=(high / step + 1e-9).floor() as i64;
        let ticks = multiples.map(|multiple| multiple as f64 * step).map(|tick| (tick, self.label(tick, step)));
        Some(Scale { range: [low, high], pixels, ticks: ticks.collect() })
    }

    /// The first round step of at least `least`.
    fn step(&self, least: f64) -> f64 {
        let round = |least: f64| {
            let power = 10_f64.powf(least.log10().floor());
            [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|step| *step >= least).unwrap_or(10.0 * power)
        };
        match self.unit {
            Unit::Time => {
                let day = Span::days(1).0 as f64;
                let minutes = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1_440, 2_880, 5_760, 10_080];
                let mut steps = minutes.into_iter().map(|count| Span::minutes(count).0 as f64);
                steps.find(|step| *step >= least).unwrap_or_else(|| round(least / day) * day)
            }
            Unit::Count => round(least).max(1.0),
            _ => round(least),
        }
    }

    fn label(&self, tick: f64, step: f64) -> String {
        let day = Span::days(1).0 as f64;
        match self.unit {
            Unit::Time if step >= 50.0 * day => spell_time(tick, "%b %Y"),
            Unit::Time if tick % day == 0.0 => spell_time(tick, "%-d %b"),
            Unit::Time => spell_time(tick, "%H:%M"),
            unit if tick == 0.0 => unit.with_decimals(tick, 0),
            unit => unit.with_decimals(tick, -((step * unit.factor()).log10() + 1e-9).floor() as usize),
        }
    }
}

fn spell_time(milliseconds: f64, pattern: &str) -> String {
    Timestamp::from_millisecond(milliseconds as i64).map(|time| time.strftime(pattern).to_string()).unwrap_or_default()
}

pub(super) struct Scale {
    pub range: [f64; 2],
    pixels: [f64; 2],
    pub ticks: Vec<(f64, String)>,
}

impl Scale {
    pub fn leaves_out(&self, figure: f64) -> bool {
        let [low, high] = self.range;
        (figure - figure.clamp(low, high)).abs() > 1e-6 * (high - low)
    }

    /// To a tenth of a pixel. A figure out of range stops at the edge.
    pub fn pixel(&self, figure: f64) -> f64 {
        let ([low, high], [start, end]) = (self.range, self.pixels);
        (10.0 * (start + (end - start) * ((figure - low) / (high - low)).clamp(0.0, 1.0))).round() / 10.0
    }
}
