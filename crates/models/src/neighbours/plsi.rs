//! Probabilistic latent semantic indexing (Hofmann, 1999): `P(item | user) = Σ P(cluster | user) P(item | cluster)`.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::sparse::{Entry, Sparse, add_scaled, inner};

/// Clicks that each user is taken to have made besides, spread over all clusters, and each cluster over all items.
const USER_SMOOTHING: f64 = 1.0;
const CLUSTER_SMOOTHING: f64 = 10.0;

/// `P(cluster | user)` by EM, from a row of clicks for each user. A user with no clicks is in no cluster.
pub fn memberships(clicks: &Sparse, clusters: usize, sweeps: usize, seed: u64) -> Vec<Vec<Entry>> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut users = vec![1.0; clicks.height() * clusters];
    let mut items: Vec<f64> = (0..clicks.width() * clusters).map(|_| random.random_range(0.1..1.0)).collect();
    for _ in 0..sweeps {
        let mut totals = vec![0.0; clusters];
        items.chunks_exact(clusters).for_each(|item| add_scaled(&mut totals, 1.0, item));
        items.iter_mut().zip(totals.iter().cycle()).for_each(|(each, total)| *each /= total);
        let mut next_items = vec![CLUSTER_SMOOTHING / clicks.width() as f64; items.len()];
        for (user, row) in users.chunks_exact_mut(clusters).zip(clicks.rows()) {
            let mut next = vec![USER_SMOOTHING / clusters as f64; clusters];
            for &(item, count) in row {
                let first = item as usize * clusters;
                let factor = f64::from(count) / inner(user, &items[first..]);
                for cluster in 0..clusters {
                    let share = factor * user[cluster] * items[first + cluster];
                    next[cluster] += share;
                    next_items[first + cluster] += share;
                }
            }
            let total: f64 = next.iter().sum();
            user.iter_mut().zip(next).for_each(|(share, count)| *share = count / total);
        }
        items = next_items;
    }
    let entries = |(user, row): (&[f64], &[Entry])| {
        if row.is_empty() { Vec::new() } else { (0..).zip(user.iter().map(|&share| share as f32)).collect() }
    };
    users.chunks_exact(clusters).zip(clicks.rows()).map(entries).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_who_click_other_items_fall_in_other_clusters() {
        let row = |user: u32| {
            (0..10)
                .filter(move |item| !(item + user / 2).is_multiple_of(3))
                .map(move |item| (item + user % 2 * 10, 2.0))
        };
        let found = memberships(&Sparse::from_rows(20, (0..40).map(row)), 2, 30, 1);
        let own = usize::from(found[0][1].1 > 0.5);
        assert!(found.iter().enumerate().all(|(user, shares)| shares[(own + user) % 2].1 > 0.9));
    }
}
