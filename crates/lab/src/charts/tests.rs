use masthead_engine::Time;

use super::*;

fn ticks(axis: Axis, values: &[Value]) -> Vec<String> {
    let scale = axis.scale(values.iter().copied(), [0.0, 300.0], 60.0).unwrap();
    scale.ticks.into_iter().map(|(_, label)| label).collect()
}

#[test]
fn figures_are_spelt_as_people_write_them() {
    assert_eq!(Unit::Count.spell(1_234_567.0), "1,234,567");
    assert_eq!([0.004_567, 0.5, 0.0].map(|rate| Unit::Percent.spell(rate)), ["0.457%", "50.0%", "0%"]);
    assert_eq!([0.061, -0.02, -1e-6, 1.5].map(|gain| Unit::Gain.spell(gain)), ["+6.1%", "−2.0%", "0.0%", "+150%"]);
    assert_eq!(Unit::Gain.spell_interval(Value::within(0.1, -1.0, f64::INFINITY)), "−100% to +∞");
}

#[test]
fn ticks_are_round_and_cover_the_data() {
    let exact = |figures: [f64; 2]| figures.map(Value::exact);
    assert_eq!(ticks(Axis::new("", Unit::Percent), &exact([0.011, 0.029])), ["1.0%", "1.5%", "2.0%", "2.5%", "3.0%"]);
    assert_eq!(ticks(Axis::new("", Unit::Gain), &exact([0.12, 0.29])), ["0%", "+10%", "+20%", "+30%"]);
    assert_eq!(ticks(Axis::new("", Unit::Count), &exact([1.0, 3.0])), ["1", "2", "3"]);
    assert_eq!(ticks(Axis::new("", Unit::Count), &exact([1.0, 1.0])), ["0", "1", "2"]);
    let times = ["2026-01-01T10:00:00Z", "2026-01-02T09:00:00Z"].map(|time| time.parse::<Time>().unwrap().0 as f64);
    assert_eq!(ticks(Axis::new("", Unit::Time), &exact(times)), ["12:00", "18:00", "2 Jan", "06:00"]);
}

#[test]
fn one_wild_interval_does_not_set_the_scale() {
    let values = [Value::within(1.0, 0.9, 1.1), Value::within(2.0, 1.9, 2.1), Value::within(1.5, 0.0, 1e6)];
    assert_eq!(ticks(Axis::new("", Unit::Number), &values).last().unwrap(), "2.5");
}

#[test]
fn a_line_breaks_at_a_missing_value_and_no_pixel_is_undefined() {
    let mut lines = Lines::new(Axis::new("x", Unit::Count), Axis::new("y", Unit::Gain));
    assert!(lines.draw(500.0).0.contains("too little data"));
    let values =
        [Value::within(0.0, -1.0, f64::INFINITY), Value::exact(0.0), Value::exact(f64::NAN), Value::exact(0.0)];
    lines.series.push(Series::new("a", [1.0, 2.0, 3.0, 4.0].into_iter().zip(values)));
    let svg = lines.draw(500.0).0;
    assert_eq!(svg.matches(r#"class="line""#).count(), 2);
    assert!(!svg.contains("NaN") && !svg.contains("inf"), "{svg}");
}

#[test]
fn text_stays_text_wherever_it_goes() {
    let text = || String::from("\"><script>");
    let axis = || Axis::new(text(), Unit::Number);
    let lines = Lines { series: vec![Series::new(text(), [(1.0, Value::exact(1.0))])], ..Lines::new(axis(), axis()) };
    let dots = Dots { series: vec![text()], rows: vec![(text(), vec![Value::exact(1.0)])], ..Dots::bars(axis()) };
    let heat = Heat { ratio: 2.0, thin: true, detail: text() };
    let heat_map = HeatMap { columns: vec![text()], rows: vec![(text(), vec![heat])] };
    let table = Table::new(&[&text()], 1, [vec![text()]]);
    let page = Page {
        headlines: vec![Headline { label: text(), figure: text(), note: text() }],
        warnings: vec![format!("`{}`", text())],
        sections: vec![Section::wide(text(), text()).with(&lines).with(&dots).with(&heat_map).with(&table)],
        ..Page::new(text(), text())
    };
    let html = page.to_html();
    assert!(!html.contains("<script") && html.contains("&quot;&gt;&lt;script&gt;"));
}
