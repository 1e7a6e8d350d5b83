//! Picks which names get a column. Callers choose the names, so there could be millions.

use foldhash::HashMap;
use masthead_engine::limits;

const MOST_COLUMNS: usize = limits::FEATURES;
/// When this many names are being counted, the rarer half is forgotten.
const MOST_COUNTED: usize = 16 * MOST_COLUMNS;

/// Each name has a count, and the greatest `T` that came with it.
pub(super) struct Names<T> {
    seen: HashMap<String, (u64, T)>,
    pub some_left_out: bool,
}

impl<T> Default for Names<T> {
    fn default() -> Names<T> {
        Names { seen: HashMap::default(), some_left_out: false }
    }
}

impl<T: Copy + Ord> Names<T> {
    pub fn add(&mut self, name: &str, kind: T) {
        match self.seen.get_mut(name) {
            Some((count, widest)) => (*count, *widest) = (*count + 1, kind.max(*widest)),
            None => drop(self.seen.insert(name.into(), (1, kind))),
        }
        if self.seen.len() >= MOST_COUNTED {
            self.keep(MOST_COUNTED / 2);
        }
    }

    /// The commonest names, in alphabetical order.
    pub fn columns(&mut self) -> Vec<(String, T)> {
        self.keep(MOST_COLUMNS);
        let mut columns: Vec<_> = self.seen.iter().map(|(name, (_, kind))| (name.clone(), *kind)).collect();
        columns.sort_unstable();
        columns
    }

    fn keep(&mut self, most: usize) {
        let mut names: Vec<_> = self.seen.drain().collect();
        names.sort_unstable_by(|(a, (of_a, _)), (b, (of_b, _))| of_b.cmp(of_a).then(a.cmp(b)));
        self.some_left_out |= names.len() > most;
        self.seen.extend(names.into_iter().take(most));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_in_regular_use_outlasts_any_number_that_come_once() {
        let mut names = Names::default();
        for junk in 0..3 * MOST_COUNTED {
            names.add(&junk.to_string(), 0);
            if junk > MOST_COUNTED && junk % 5_000 == 0 {
                names.add("age", junk % 2);
            }
        }
        let columns = names.columns();
        assert!(names.some_left_out && columns.len() == MOST_COLUMNS && columns.contains(&("age".into(), 0)));
    }
}
