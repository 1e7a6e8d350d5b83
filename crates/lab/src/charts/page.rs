//! The page around the charts.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::Chart;

#[derive(Clone, Debug, Default)]
pub struct Page {
    pub title: String,
    pub subtitle: String,
    pub headlines: Vec<Headline>,
    pub warnings: Vec<String>,
    pub sections: Vec<Section>,
}

/// A figure in large type at the top of the page.
#[derive(Clone, Debug)]
pub struct Headline {
    pub label: String,
    pub figure: String,
    pub note: String,
}

/// A heading, a note on how to read what follows, and charts.
#[derive(Clone, Debug)]
pub struct Section {
    heading: String,
    note: String,
    wide: bool,
    charts: Vec<Markup>,
}

impl Section {
    pub fn wide(heading: impl Into<String>, note: impl Into<String>) -> Section {
        Section { heading: heading.into(), note: note.into(), wide: true, charts: Vec::new() }
    }

    /// Two of these stand side by side where there is room.
    pub fn half(heading: impl Into<String>, note: impl Into<String>) -> Section {
        Section { wide: false, ..Section::wide(heading, note) }
    }

    pub fn with(mut self, chart: &impl Chart) -> Section {
        self.charts.push(chart.draw(if self.wide { 1_040.0 } else { 500.0 }));
        self
    }
}

impl Page {
    pub fn new(title: impl Into<String>, subtitle: impl Into<String>) -> Page {
        Page { title: title.into(), subtitle: subtitle.into(), ..Page::default() }
    }

    pub fn to_html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (self.title) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    header { h1 { (self.title) } p { (self.subtitle) } }
                    dl.headlines {
                        @for Headline { label, figure, note } in &self.headlines {
                            div { dt { (label) } dd { strong { (figure) } (note) } }
                        }
                    }
                    @if !self.warnings.is_empty() {
                        aside { h2 { "Read with care" } ul { @for warning in &self.warnings { li { (prose(warning)) } } } }
                    }
                    main {
                        @for Section { heading, note, wide, charts } in &self.sections {
                            section.wide[*wide] {
                                h2 { (heading) }
                                p.note { (prose(note)) }
                                div { @for chart in charts { (chart) } }
                            }
                        }
                    }
                    footer { "Made by Masthead " (env!("CARGO_PKG_VERSION")) }
                }
            }
        };
        page.into_string()
    }
}

/// Sets what is between backticks as code, as messages for the terminal have it.
fn prose(text: &str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}
