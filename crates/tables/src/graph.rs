//! A table of edges between users, or between items.

use std::ops::ControlFlow;
use std::path::Path;

use crate::error::{Error, Result};
use crate::impressions;
use crate::names::Layout;
use crate::read::{ReadOptions, Table};

const LAYOUT: Layout = Layout {
    required: &["neighbour"],
    optional: &["user", "item", "weight"],
    aliases: &[("neighbor", "neighbour"), ("user_id", "user"), ("item_id", "item")],
    family: None,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    /// Otherwise it is of items.
    pub is_of_users: bool,
    /// Two ids and a weight, which is not negative.
    pub edges: Vec<(String, String, f64)>,
}

/// The columns are `user` or `item`, `neighbour`, and optionally `weight`. They cannot be mapped.
pub fn read_graph(path: &Path, options: &ReadOptions) -> Result<Graph> {
    let table = Table::open(path, LAYOUT, &ReadOptions { columns: Vec::new(), features: None, ..options.clone() })?;
    let [user, item, neighbour, weight] = ["user", "item", "neighbour", "weight"].map(|name| table.column(name));
    if user.is_some() == item.is_some() {
        return Err(Error::new(path, "a graph has a neighbour column, and either a user column or an item column"));
    }
    let (mut edges, mut scratch) = (Vec::new(), String::new());
    table.for_each(&[user, item, neighbour, weight].into_iter().flatten().collect::<Vec<_>>(), |row| {
        let one = row.id(user.or(item), &mut scratch)?.to_owned();
        edges.push((one, row.id(neighbour, &mut scratch)?.to_owned(), impressions::weight(row, weight)?));
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(Graph { is_of_users: user.is_some(), edges })
}
