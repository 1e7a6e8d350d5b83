//! Yahoo!'s R6A and R6B: `time item click |user features |item features |item …`, served uniformly at random.

use super::{Cell, Emit, Named, Translated, as_list, set, text};

const SHAPE: &str = "a line of Yahoo!'s log is `time item click |user …`, and then each item of the pool after a |";
const COLUMNS: [&str; 9] = ["f0", "f1", "f2", "f3", "f4", "f5", "f6", "f7", "f8"];

pub(super) fn is_line(line: &str) -> bool {
    line.split_once(" |user")
        .is_some_and(|(event, _)| event.split(' ').count() == 3 && event.starts_with(char::is_numeric))
}

pub(super) fn translate(line: &str, of_items: bool, emit: Emit<'_>) -> Translated {
    let mut parts = line.split('|').map(|part| part.trim_ascii().split_once(' ').unwrap_or((part.trim_ascii(), "")));
    let (Some((time, event)), Some(("user", user))) = (parts.next(), parts.next()) else { return Err(SHAPE.into()) };
    let (item, click) = event.split_once(' ').ok_or(SHAPE)?;
    if of_items {
        parts.for_each(|(id, features)| emit(&[("id", text(id))], &numbers(features)));
        return Ok(());
    }
    let mut pool: Vec<_> = parts.map(|(id, _)| id).collect();
    // A few of the published lines leave the item that was shown out of their pool.
    pool.extend((!pool.contains(&item)).then_some(item));
    let (members, indices) = (set(pool.iter().copied()), as_list(user.split(' ').filter(|own| !own.is_empty())));
    let event = [
        ("time", Cell::Untyped(time.into())),
        ("item", text(item)),
        ("click", Cell::Untyped(click.into())),
        ("propensity", Cell::Number((pool.len() as f64).recip())),
        ("pool", text(&members)),
    ];
    emit(&event, &if user.contains(':') { numbers(user) } else { vec![("traits", Cell::JsonList(&indices))] });
    Ok(())
}

/// R6A's `index:value` pairs.
fn numbers(features: &str) -> Vec<Named<'_>> {
    let pairs = features.split(' ').filter_map(|pair| pair.split_once(':'));
    pairs
        .filter_map(|(index, value)| Some((*COLUMNS.get(index.parse::<usize>().ok()?)?, Cell::Untyped(value.into()))))
        .collect()
}
