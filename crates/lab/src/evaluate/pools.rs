//! When each item was live: from the `pool` column, else from the items table, else from when the log shows it.

use foldhash::HashMap;
use masthead_engine::catalog::{Edit, ItemsChange};
use masthead_engine::features::Value;
use masthead_engine::keys::ItemKey;
use masthead_engine::{Item, Span, Time, limits};

use super::calendar::{Calendar, Change};
use super::log::Log;
use super::row::NO_POOL;

const INSTANT: Span = Span(1);
/// The chance, over a whole log, that an item which was live throughout is taken to have started or ended within it.
const FALSE_EDGE: f64 = 1e-3;

pub struct Pools {
    /// For each listing, the item to hand the engine. A row's pool, where it has one, is among those that are live.
    pub items: Vec<Item>,
    /// For each of the log's pools, its items in the editors' order.
    pub candidates: Vec<Vec<ItemKey>>,
    pub changes: Vec<Change>,
    pub know_editors_order: bool,
}

/// An item was shown, or was in a row's pool.
#[derive(Clone, Copy)]
struct Sign {
    time: Time,
    propensity: f64,
    /// How many rows of its module came before.
    place: usize,
}

/// The first sign of an item, and the last.
#[derive(Clone, Copy)]
struct Seen([Sign; 2]);

struct Signs {
    /// For each listing.
    seen: Vec<Option<Seen>>,
    module_rows: Vec<usize>,
}

impl Seen {
    fn extend(seen: &mut Option<Seen>, sign: Sign) {
        let Seen([first, last]) = seen.get_or_insert(Seen([sign; 2]));
        if sign.place < first.place {
            *first = sign;
        }
        if sign.place > last.place {
            *last = sign;
        }
    }

    fn times(self) -> [Time; 2] {
        [self.0[0].time, self.0[1].time + INSTANT]
    }
}

impl Pools {
    /// `log` is sorted. It gains listings for those of `table`'s items that were live and never shown.
    pub fn new(log: &mut Log, table: Vec<Item>, warnings: &mut Vec<String>) -> Result<Pools, String> {
        let described: HashMap<_, _> = table.iter().enumerate().map(|(at, item)| (ItemKey::of(&item.id), at)).collect();
        if !table.is_empty() && !log.listings.values.iter().any(|listing| described.contains_key(&listing.key)) {
            let (shown, listed) = (&log.listings.values[0].id, &table[0].id);
            return Err(format!(
                "no item is among --items: the log has ids like {shown:?}, and --items like {listed:?}"
            ));
        }
        let mut has_pools = vec![false; log.modules.values.len()];
        for pool in &log.pools.values {
            has_pools[log.listings.values[pool[0] as usize].module as usize] = true;
        }
        add_unshown_items(log, &table, &has_pools, warnings);

        let Signs { seen, module_rows } = signs_of_life(log);
        let whole_log = [log.span[0], log.span[1] + INSTANT];
        let guesses = match log.is_open_bandit || !has_pools.contains(&false) {
            true => vec![whole_log; seen.len()],
            false => guess_spans(log, &seen, &module_rows, whole_log),
        };
        let (mut guessed, mut contradicted) = (0, 0);
        let mut items = Vec::with_capacity(seen.len());
        for ((listing, seen), guess) in log.listings.values.iter().zip(&seen).zip(guesses) {
            let mut item = described.get(&listing.key).map_or_else(|| Item::new(&listing.id), |at| table[*at].clone());
            let signs = seen.map(Seen::times);
            let [starts, ends] = if has_pools[listing.module as usize] {
                signs.unwrap_or([whole_log[0]; 2])
            } else {
                let cut_short =
                    item.starts.is_none() && guess[0] > whole_log[0] || item.ends.is_none() && guess[1] < whole_log[1];
                guessed += usize::from(cut_short);
                let stated = [item.starts.unwrap_or(guess[0]), item.ends.unwrap_or(guess[1])];
                let span = signs.map_or(stated, |[first, last]| [stated[0].min(first), stated[1].max(last)]);
                contradicted += usize::from(span != stated);
                span
            };
            (item.starts, item.ends) = (Some(starts), Some(ends));
            items.push(item);
        }
        if guessed > 0 {
            warnings.push(format!(
                "guessed when {guessed} items started or ended from when the log shows them; \
                 a pool column, or --items with starts and ends, would make the pools exact"
            ));
        }
        if contradicted > 0 {
            warnings.push(format!(
                "the log shows {contradicted} items outside their starts and ends, so they were taken to be live \
                 then too; are both tables in the same time zone?"
            ));
        }

        let table_has_order = table.iter().any(|item| item.priority != 0.0 || item.starts.is_some());
        let in_editors_order = |pool: &Vec<u32>| {
            let mut keys: Vec<_> = pool.iter().map(|listing| log.listings.values[*listing as usize].key).collect();
            if table_has_order {
                let rank = |key: &ItemKey| {
                    described.get(key).map_or((0.0, None), |at| (table[*at].priority, table[*at].starts))
                };
                keys.sort_by(|a, b| rank(b).partial_cmp(&rank(a)).expect("priorities are finite"));
            }
            keys
        };
        Ok(Pools {
            changes: changes(log, &items, &described)?,
            candidates: log.pools.values.iter().map(in_editors_order).collect(),
            know_editors_order: table_has_order || has_pools.contains(&true),
            items,
        })
    }

    pub fn calendar(&self, log: &Log) -> Calendar<'_> {
        Calendar::new(&self.changes, log)
    }

    /// Items reach the engine as they start, so that its catalog stays as small as a live site's.
    #[inline]
    pub fn uploads(&self, log: &Log, changes: &[Change], now: Time, mut upload: impl FnMut(ItemsChange)) {
        if changes.is_empty() {
            return;
        }
        let item = |change: &Change| &self.items[change.listing as usize];
        let module = |change: &Change| &log.modules.values[change.module as usize];
        let mut started: Vec<_> = changes.iter().filter(|change| change.starts && item(change).is_live(now)).collect();
        started.sort_by_key(|change| module(change));
        for together in started.chunk_by(|a, b| a.module == b.module) {
            let edit = Edit::Put(together.iter().map(|change| item(change).clone()).collect());
            upload(ItemsChange { module: module(together[0]).clone(), edit });
        }
    }
}

/// An item that the log never shows was still a choice, if the table says when and in which module.
fn add_unshown_items(log: &mut Log, table: &[Item], has_pools: &[bool], warnings: &mut Vec<String>) {
    let shown: foldhash::HashSet<_> = log.listings.values.iter().map(|listing| listing.key).collect();
    let only_module = (log.modules.values.len() == 1).then_some(0);
    let mut unplaced = 0;
    for item in table.iter().filter(|item| has_pools.contains(&false) && !shown.contains(&ItemKey::of(&item.id))) {
        let module = match item.features.iter().find(|(name, _)| *name == "module") {
            Some((_, Value::Category(id))) if log.modules.values != [""] => {
                let Some(module) = log.modules.values.iter().position(|known| known == id) else { continue };
                Some(module)
            }
            _ => only_module,
        };
        match module.filter(|_| log.is_open_bandit || item.starts.is_some() || item.ends.is_some()) {
            Some(module) => _ = log.names.number_listing(module as u32, &item.id),
            None => unplaced += 1,
        }
    }
    if unplaced > 0 {
        warnings.push(format!(
            "left {unplaced} items out of the pools: the log never shows them, and --items does not say when or in \
             which module they were live"
        ));
    }
}

fn signs_of_life(log: &Log) -> Signs {
    let (mut listings, mut pools) = (vec![None; log.listings.values.len()], vec![None; log.pools.values.len()]);
    let mut module_rows = vec![0; log.modules.values.len()];
    log.for_each_row(|row| {
        let seen =
            if row.pool == NO_POOL { &mut listings[row.listing as usize] } else { &mut pools[row.pool as usize] };
        let place = &mut module_rows[log.listing(row).module as usize];
        let propensity = if log.is_joint { 4.0 / f64::from(row.quarter_choices) } else { row.propensity };
        Seen::extend(seen, Sign { time: row.time, propensity, place: *place });
        *place += 1;
    });
    for (members, seen) in log.pools.values.iter().zip(pools) {
        for sign in seen.into_iter().flat_map(|Seen(signs)| signs) {
            members.iter().for_each(|member| Seen::extend(&mut listings[*member as usize], sign));
        }
    }
    Signs { seen: listings, module_rows }
}

/// The span in which the log could have shown each listing.
///
/// An item with propensity p waits 1/p rows to be shown, on average, so it was live that long before its first
/// showing and after its last. If the log's edge is within a wait that chance can explain, it was live up to there.
fn guess_spans(log: &Log, seen: &[Option<Seen>], module_rows: &[usize], whole_log: [Time; 2]) -> Vec<[Time; 2]> {
    let mut shown = vec![Vec::new(); module_rows.len()];
    for (index, (listing, seen)) in log.listings.values.iter().zip(seen).enumerate() {
        shown[listing.module as usize].extend(seen.map(|seen| (index, seen.0)));
    }
    // For each module, the places among its rows at which listings start or end, the last first.
    let mut edges = vec![Vec::new(); shown.len()];
    for ((&rows, shown), edges) in
        module_rows.iter().zip(&shown).zip(&mut edges).filter(|((_, own), _)| !own.is_empty())
    {
        // A policy may drop an item from favour at once, so no wait is taken to be shorter than the usual one.
        let usual_waits = [0, 1].map(|edge| {
            if log.has_propensities {
                let mut waits: Vec<_> = shown.iter().map(|(_, signs)| 1.0 / signs[edge].propensity).collect();
                *waits.select_nth_unstable_by(shown.len() / 2, f64::total_cmp).1
            } else {
                let between: usize = shown.iter().map(|(_, [first, last])| last.place - first.place).sum();
                between.max(1) as f64 / rows.saturating_sub(shown.len()) as f64
            }
        });
        let longest_run = (2.0 * shown.len() as f64 / FALSE_EDGE).ln();
        for &(listing, signs @ [first, last]) in shown {
            let [before, after] = [0, 1].map(|edge| usual_waits[edge].max(1.0 / signs[edge].propensity) - 1.0);
            if first.place as f64 > longest_run * before {
                edges.push((first.place - before.round() as usize, listing, 0));
            }
            if (rows - 1 - last.place) as f64 > longest_run * after {
                edges.push((last.place + after.round() as usize, listing, 1));
            }
        }
        edges.sort_unstable_by(|one, other| other.cmp(one));
    }

    let (mut spans, mut places) = (vec![whole_log; seen.len()], vec![0; edges.len()]);
    if edges.iter().any(|own| !own.is_empty()) {
        log.for_each_row(|row| {
            let module = log.listing(row).module as usize;
            while let Some((_, listing, edge)) = edges[module].pop_if(|(place, ..)| *place == places[module]) {
                spans[listing][edge] = [row.time, row.time + INSTANT][edge];
            }
            places[module] += 1;
        });
    }
    spans
}

/// Items that start together keep the table's order, which the engine takes for the editors'.
fn changes(log: &Log, items: &[Item], described: &HashMap<ItemKey, usize>) -> Result<Vec<Change>, String> {
    let mut changes = Vec::new();
    for ((listing, item), number) in log.listings.values.iter().zip(items).zip(0..) {
        if let Some((starts, ends)) = item.starts.zip(item.ends).filter(|(starts, ends)| starts < ends) {
            let change = |time, starts| Change { time, starts, module: listing.module, listing: number };
            changes.extend([change(starts, true), change(ends, false)]);
        }
    }
    changes.sort_by_cached_key(|change| {
        let listing = &log.listings.values[change.listing as usize];
        let module = &log.modules.values[change.module as usize];
        (change.time, change.starts, module, described.get(&listing.key), &listing.id)
    });
    let mut calendar = Calendar::new(&changes, log);
    for change in &changes {
        calendar.advance(change.time);
        let live = calendar.live(change.module).len();
        if live > limits::LIVE_ITEMS {
            return Err(format!(
                "at {} a module has {live} live items, and the limit is {}",
                change.time,
                limits::LIVE_ITEMS
            ));
        }
    }
    Ok(changes)
}
