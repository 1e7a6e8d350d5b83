//! Which features are worth clustering on: section 4.1.2 of Bian et al., "User Action Interpretation for Online
//! Content Optimization".

use super::Responses;
use crate::sparse::Sparse;

/// An item with fewer clickers has no profile.
pub const LEAST_CLICKERS: usize = 20;
/// A profile starts from that of all clickers, with the weight of this many who have the feature. Without it, chance
/// alone would select the rare features.
const PRIOR_HOLDERS: f64 = 10.0;

/// In order, the columns that at least `least_share` of the `users` have; of more than `most`, the commonest.
pub fn by_support(holders: &[usize], users: usize, least_share: f64, most: usize) -> Vec<u32> {
    let is_common = |holders: usize| holders > 0 && holders as f64 / users as f64 >= least_share;
    let mut kept: Vec<u32> = (0..holders.len() as u32).filter(|&column| is_common(holders[column as usize])).collect();
    kept.sort_by_key(|&column| std::cmp::Reverse(holders[column as usize]));
    kept.truncate(most);
    kept.sort_unstable();
    kept
}

/// In order, the columns in which some item's clickers stand out.
///
/// An item's profile is the mean of its clickers' rows, so that popular items count no more than others. Each column
/// is scaled to sum to 1 over the items, and is kept if one of them has `least_ratio` times an even share. Values
/// below zero count as zero.
pub fn by_clickers(users: &Sparse, responses: &Responses, least_ratio: f64) -> Vec<u32> {
    let mut clickers = vec![Vec::new(); responses.totals().len()];
    for response in responses.all().iter().filter(|response| response.clicks > 0.0) {
        clickers[response.item as usize].push(response.user as usize);
    }
    clickers.retain(|clickers| clickers.len() >= LEAST_CLICKERS);
    let sum_of = |clickers: &mut dyn Iterator<Item = &usize>| {
        let mut sums = vec![0.0; users.width()];
        for &(column, value) in clickers.flat_map(|&user| users.row(user)) {
            sums[column as usize] += f64::from(value.max(0.0));
        }
        sums
    };
    let everyone = sum_of(&mut clickers.iter().flatten());
    let clicks = clickers.iter().map(Vec::len).sum::<usize>() as f64;
    let (mut peaks, mut totals) = (vec![0.0_f64; users.width()], vec![0.0; users.width()]);
    for clickers in &clickers {
        for (column, sum) in sum_of(&mut clickers.iter()).into_iter().enumerate() {
            let mean = (sum + PRIOR_HOLDERS) / (clickers.len() as f64 + PRIOR_HOLDERS * clicks / everyone[column]);
            peaks[column] = peaks[column].max(mean);
            totals[column] += mean;
        }
    }
    let stands_out = |column: usize| peaks[column] / totals[column] * clickers.len() as f64 >= least_ratio;
    (0..users.width() as u32).filter(|&column| stands_out(column as usize)).collect()
}
