//! Numbers the ids of a graph as a dataset does.

use std::collections::BTreeMap;

use masthead_models::sparse::Sparse;
use masthead_tables::Graph;

use super::{Dataset, Error};

pub(super) struct Neighbours {
    /// Symmetric, with weights whose mean is 1. It has the dataset's rows, and then one for each guest.
    pub weights: Sparse,
    /// The ids that have no observations, and a neighbour who has.
    pub guests: Vec<String>,
}

impl Neighbours {
    /// An edge has no direction, and if it is given twice, the greater weight counts.
    pub fn of(graph: &Graph, data: &Dataset) -> Result<Neighbours, Error> {
        let (mut numbers, rows, what): (foldhash::HashMap<&str, u32>, _, _) = if graph.is_of_users {
            (data.user_ids.iter().map(String::as_str).zip(0..).collect(), data.users(), "users")
        } else {
            (data.items.iter().map(|item| item.id.as_str()).zip(0..).collect(), data.items.len(), "items")
        };
        let (mut guests, mut edges) = (Vec::new(), BTreeMap::<(u32, u32), f64>::new());
        for (one, other, weight) in graph.edges.iter().filter(|(one, other, weight)| one != other && *weight > 0.0) {
            if [one, other].iter().any(|id| numbers.get(id.as_str()).is_some_and(|number| (*number as usize) < rows)) {
                let [one, other] = [one, other].map(|id| {
                    *numbers.entry(id).or_insert_with(|| {
                        guests.push(id.clone());
                        (rows + guests.len() - 1) as u32
                    })
                });
                let kept = edges.entry((one.min(other), one.max(other))).or_default();
                *kept = weight.max(*kept);
            }
        }
        if edges.is_empty() {
            return Err(Error::Settings(format!(
                "no edge of --graph has one of the observed {what}; check that the ids agree"
            )));
        }
        let mean = edges.values().map(|weight| weight / edges.len() as f64).sum::<f64>();
        let mut neighbours = vec![Vec::new(); rows + guests.len()];
        for ((one, other), weight) in edges {
            // An id whose only edge is all but nothing would get a prior of all but infinite variance.
            let weight = (weight / mean).max(1e-3) as f32;
            neighbours[one as usize].push((other, weight));
            neighbours[other as usize].push((one, weight));
        }
        Ok(Neighbours { weights: Sparse::from_rows(neighbours.len(), neighbours), guests })
    }
}
