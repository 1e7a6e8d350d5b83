//! A few directions in the space of user features, along which items differ.

use serde::{Deserialize, Serialize};

use super::bilinear::Fitter;
use super::cells::Table;
use super::dense::principal_components;
use super::moments::{column_means, covariances};
use crate::sparse::{Entry, add_scaled, dot, inner};

/// Projects a user onto each direction. The directions that matter most come first, so any prefix is a basis too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    /// For each user column, its weight in each direction.
    pub(super) loadings: Vec<f64>,
    /// The projection of the mean user, which is taken off.
    pub(super) centre: Vec<f64>,
}

impl Basis {
    /// The principal components of the users' features, as in PCR. `rank` is at least 1, here and below.
    pub fn of_features(table: &Table<'_>, rank: usize) -> Basis {
        let (users, shares) = (table.users, table.user_shares());
        let means = column_means(users, &shares);
        let components = principal_components(users.width(), rank, |direction| {
            let centre = inner(direction, &means);
            covariances(users, &shares, |user| dot(users.row(user), direction) - centre)
        });
        Basis::new(&components.into_iter().map(|(_, direction)| direction).collect::<Vec<_>>(), &means)
    }

    /// The principal components of the slopes that `fitter` found for each item, as in PCR-B. Their squared lengths are in the ratio of their
    /// variances, and add up to the number of user columns.
    pub fn of_slopes(table: &Table<'_>, fitter: &Fitter, rank: usize) -> Basis {
        let (width, slopes) = (table.users.width(), fitter.effects().map(|own| &own[1..]).collect::<Vec<_>>());
        let components = principal_components(width, rank, |direction| {
            let mut image = vec![0.0; width];
            slopes.iter().for_each(|slopes| add_scaled(&mut image, inner(slopes, direction), slopes));
            image
        });
        let total = components.iter().map(|(variance, _)| variance).sum::<f64>().max(f64::MIN_POSITIVE);
        let scaled = |(variance, direction): &(f64, Vec<f64>)| {
            direction.iter().map(|each| each * (variance / total * width as f64).sqrt()).collect()
        };
        Basis::new(&components.iter().map(scaled).collect::<Vec<_>>(), &column_means(table.users, &table.user_shares()))
    }

    fn new(directions: &[Vec<f64>], means: &[f64]) -> Basis {
        let loadings = (0..means.len()).flat_map(|column| directions.iter().map(move |direction| direction[column]));
        Basis::centred(loadings.collect(), directions.len(), means)
    }

    pub(super) fn centred(loadings: Vec<f64>, rank: usize, means: &[f64]) -> Basis {
        let mut centre = vec![0.0; rank];
        loadings.chunks_exact(rank).zip(means).for_each(|(loadings, &mean)| add_scaled(&mut centre, mean, loadings));
        Basis { loadings, centre }
    }

    pub fn rank(&self) -> usize {
        self.centre.len()
    }

    pub fn project(&self, user: &[Entry]) -> Vec<f64> {
        let mut projection = vec![0.0; self.rank()];
        self.project_into(user, &mut projection);
        projection
    }

    pub(super) fn project_into(&self, user: &[Entry], projection: &mut [f64]) {
        add_scaled(projection, -1.0, &self.centre);
        for &(column, value) in user {
            add_scaled(projection, value.into(), &self.loadings[column as usize * self.rank()..]);
        }
    }
}
