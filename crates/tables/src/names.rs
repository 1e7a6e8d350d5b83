//! Which column names a kind of table reserves, and how features keep clear of them.

use std::borrow::Cow;

const FEATURE_PREFIX: &str = "feature_";
/// How the keys of a JSON `features` object start, once they are columns.
const NESTED_PREFIX: &str = "features.";

/// The columns that mean something in one kind of table. All others are features.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub required: &'static [&'static str],
    pub optional: &'static [&'static str],
    /// Pairs of another usual name and the column that it stands for when that is missing.
    pub aliases: &'static [(&'static str, &'static str)],
    /// The start of a family of reserved names, such as `outcome_`.
    pub family: Option<&'static str>,
}

impl Layout {
    pub(crate) fn reserved(&self) -> impl Iterator<Item = &'static str> {
        self.required.iter().chain(self.optional).copied()
    }

    /// What follows the family's prefix in `name`, if it belongs to the family.
    pub(crate) fn member_of_family<'n>(&self, name: &'n str) -> Option<&'n str> {
        let family = self.family?;
        let (start, rest) = name.split_at_checked(family.len())?;
        (folded(start) == family && !rest.is_empty()).then_some(rest)
    }

    pub(crate) fn knows(&self, name: &str) -> bool {
        let name = folded(name.trim());
        self.reserved().chain(self.aliases.iter().map(|(alias, _)| *alias)).any(|known| known == name)
    }

    /// The column for a feature: its own name, unless a reader would take that for something else.
    pub(crate) fn column_of_feature<'n>(&self, feature: &'n str) -> Cow<'n, str> {
        if self.collides(feature) { format!("{FEATURE_PREFIX}{feature}").into() } else { feature.into() }
    }

    /// The inverse of [`Layout::column_of_feature`].
    pub(crate) fn feature_of_column<'n>(&self, column: &'n str) -> &'n str {
        let prefixed = column.strip_prefix(FEATURE_PREFIX).filter(|feature| self.collides(feature));
        prefixed.or(column.strip_prefix(NESTED_PREFIX)).unwrap_or(column)
    }

    fn collides(&self, feature: &str) -> bool {
        let bare = feature.trim_start_matches(FEATURE_PREFIX);
        self.knows(bare)
            || is_row_index(bare)
            || bare.starts_with(NESTED_PREFIX)
            || self.member_of_family(bare).is_some()
    }
}

/// `Click other` and `click-other` both mean `click_other`.
pub(crate) fn folded(name: &str) -> String {
    name.to_lowercase().replace([' ', '-'], "_")
}

/// The row numbers that pandas and R save along with a table.
pub(crate) fn is_row_index(name: &str) -> bool {
    name.trim().is_empty() || name.starts_with("Unnamed: ") || name.starts_with("__index_level_")
}
