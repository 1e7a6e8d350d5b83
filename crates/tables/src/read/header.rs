//! Decides what each column of a file is called.

use foldhash::HashSet;

use super::ReadOptions;
use crate::error::quoted;
use crate::names::{Layout, folded, is_row_index};

pub(super) struct Naming {
    layout: Layout,
    /// Reserved names, and the user's columns for them.
    mapped: Vec<(String, String)>,
}

impl Naming {
    pub(super) fn new(layout: Layout, options: &ReadOptions) -> Result<Naming, String> {
        let mut mapped: Vec<(String, String)> = Vec::new();
        for (name, theirs) in &options.columns {
            let Some(name) = reserved_name(&layout, name) else {
                let reserved = list(layout.reserved());
                return Err(format!("--column {name}={theirs}: the name before = must be one of {reserved}"));
            };
            if mapped.iter().any(|(other_name, other)| *other_name == name || same(other, theirs)) {
                return Err(format!("--column {name}={theirs}: each name and each column can be mapped only once"));
            }
            mapped.push((name, theirs.clone()));
        }
        Ok(Naming { layout, mapped })
    }

    /// Whether a cell with this text suggests that its line is the header.
    pub(super) fn expects(&self, name: &str) -> bool {
        self.layout.knows(name) || self.mapped.iter().any(|(_, theirs)| same(theirs, name))
    }

    /// The name that each column goes by, or `None` for one to ignore.
    ///
    /// A reserved name goes to the column that the user mapped to it, else to the one so named, else to an alias.
    pub(super) fn resolve(&self, header: &[String]) -> Result<Vec<Option<String>>, String> {
        let columns = || list(header.iter().map(String::as_str).filter(|name| !is_row_index(name)));
        let position = |wanted: &str| {
            let exact = header.iter().position(|name| name == wanted);
            exact.or_else(|| header.iter().position(|name| same(name, wanted)))
        };
        let is_mapped = |name: &str| self.mapped.iter().any(|(mapped, _)| mapped == name);
        let own_name = |name: &String| match reserved_name(&self.layout, name) {
            Some(reserved) => (!is_mapped(&reserved)).then_some(reserved),
            None => (!is_row_index(name)).then(|| name.clone()),
        };
        let mut names: Vec<_> = header.iter().map(own_name).collect();
        for (name, theirs) in &self.mapped {
            let missing =
                || format!("there is no column {} for --column {name}; there are {}", quoted(theirs), columns());
            names[position(theirs).ok_or_else(missing)?] = Some(name.clone());
        }
        for (alias, name) in self.layout.aliases {
            let is_free = |index: &usize| names[*index].as_ref() == Some(&header[*index]);
            if let Some(index) = position(alias).filter(is_free).filter(|_| !has(&names, name)) {
                names[index] = Some((*name).into());
            }
        }
        let mut seen = HashSet::default();
        if let Some(repeated) = names.iter().flatten().find(|name| !seen.insert(*name)) {
            return Err(format!("two columns are called {}", quoted(repeated)));
        }
        match self.layout.required.iter().find(|name| !has(&names, name)) {
            Some(name) => {
                Err(format!("there is no {name} column among {}; name it with --column {name}=NAME", columns()))
            }
            None => Ok(names),
        }
    }
}

fn has(names: &[Option<String>], name: &str) -> bool {
    names.iter().flatten().any(|known| known == name)
}

fn same(one: &str, other: &str) -> bool {
    folded(one.trim()) == folded(other.trim())
}

/// The proper spelling of `name`, if it is reserved.
fn reserved_name(layout: &Layout, name: &str) -> Option<String> {
    let spelt = folded(name.trim());
    if layout.reserved().any(|reserved| reserved == spelt) {
        return Some(spelt);
    }
    Some(format!("{}{}", layout.family?, layout.member_of_family(name)?))
}

/// The first few names, for a message.
pub(super) fn list<'n>(mut names: impl Iterator<Item = &'n str>) -> String {
    let shown: Vec<_> = names.by_ref().take(20).map(quoted).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
