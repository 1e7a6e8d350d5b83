//! Learns how often each slot of a module is examined.

use std::collections::BTreeMap;

use masthead_models::Tally;
use masthead_models::exposure::SlotWeights;

use super::rows::Row;

/// With this many clicks, the random bucket alone decides.
const ENOUGH_RANDOM_CLICKS: f32 = 200.0;
const ROUNDS: usize = 30;

/// For each module, the weights from its top slot. They are empty if it has only that one.
pub(super) fn weights(rows: &[Row], modules: usize) -> Vec<Vec<f64>> {
    let (mut random_clicks, mut slots) = (vec![0.0; modules], vec![1; modules]);
    for row in rows {
        random_clicks[row.module as usize] += f32::from(row.is_random) * row.response * row.weight;
        slots[row.module as usize] = row.slot.max(slots[row.module as usize]);
    }
    let mut cells = vec![foldhash::HashMap::<(u32, u16), Tally>::default(); modules];
    for row in rows.iter().filter(|row| slots[row.module as usize] > 1) {
        if row.is_random || random_clicks[row.module as usize] < ENOUGH_RANDOM_CLICKS {
            let tally = Tally { clicks: (row.response * row.weight).into(), exposure: row.weight.into() };
            *cells[row.module as usize].entry((row.item, row.slot - 1)).or_default() += tally;
        }
    }
    let fit = |(cells, slots): (foldhash::HashMap<_, _>, u16)| {
        if slots == 1 { Vec::new() } else { fit(&cells.into_iter().collect(), slots.into()) }
    };
    cells.into_iter().zip(slots).map(fit).collect()
}

/// Alternates between items' rates and slots' weights, so that good items on top do not pass for a good slot.
fn fit(cells: &BTreeMap<(u32, u16), Tally>, slots: usize) -> Vec<f64> {
    let cells: Vec<_> = cells.iter().map(|(&(item, slot), &tally)| (item, usize::from(slot), tally)).collect();
    let mut weights = SlotWeights::new(slots).weights().to_vec();
    for _ in 0..ROUNDS {
        let mut next = SlotWeights::new(slots);
        for item in cells.chunk_by(|one, other| one.0 == other.0) {
            let clicks: f64 = item.iter().map(|(.., tally)| tally.clicks).sum();
            let exposure: f64 = item.iter().map(|(_, slot, tally)| tally.exposure * weights[*slot]).sum();
            item.iter()
                .for_each(|(_, slot, tally)| next.observe(*slot, tally.exposure * clicks / exposure, tally.clicks));
        }
        next.fit();
        weights = next.weights().to_vec();
    }
    weights
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn good_items_on_top_do_not_pass_for_a_good_slot() {
        // The second slot is half as good, and the first item, four times as good, is on top nine times in ten.
        let cell = |rate: f64, exposure: f64| Tally { clicks: rate * exposure, exposure };
        let cells = [
            ((0, 0), cell(0.04, 9e5)),
            ((0, 1), cell(0.02, 1e5)),
            ((1, 0), cell(0.01, 1e5)),
            ((1, 1), cell(0.005, 9e5)),
        ];
        assert!((fit(&cells.into(), 2)[1] - 0.5).abs() < 0.005);
    }
}
