//! Progress bars on standard error. They show only on a terminal, and leave nothing behind.

use std::sync::OnceLock;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar that appears when it is first told its total, so that a later stage's bar can be made ahead of time.
pub struct Bar {
    label: &'static str,
    template: &'static str,
    drawn: OnceLock<ProgressBar>,
}

impl Bar {
    pub fn of_bytes(label: &'static str) -> Bar {
        Bar { label, template: "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left", drawn: OnceLock::new() }
    }

    /// For rows, visits and other counts.
    pub fn of_steps(label: &'static str) -> Bar {
        Bar { label, template: "{msg} {wide_bar} {percent}%, {eta} left", drawn: OnceLock::new() }
    }

    /// Any thread may call this. The bar is cleared once `done` reaches `total`, or when it is dropped.
    pub fn set(&self, done: u64, total: u64) {
        let bar = self.drawn.get_or_init(|| {
            let style = ProgressStyle::with_template(self.template).expect("the templates are valid");
            ProgressBar::new(total).with_style(style).with_message(self.label).with_finish(ProgressFinish::AndClear)
        });
        if done < total { bar.set_position(done) } else { bar.finish_and_clear() }
    }
}
