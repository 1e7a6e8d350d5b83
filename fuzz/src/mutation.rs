//! Seeded mutations of a valid input.

use std::panic::{RefUnwindSafe, catch_unwind};

use masthead_engine::rank::seeded;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

const AWKWARD: &[&str] = &[
    "",
    "0",
    "-1",
    "0.0",
    "1e308",
    "1e-320",
    "nan",
    "inf",
    "9223372036854775807",
    "18446744073709551616",
    "9999",
    "null",
    "\"",
    "'",
    ",",
    ";",
    "\t",
    "\n",
    "\r",
    "|",
    "\\",
    "[",
    "{",
    "<",
    "&",
    "\0",
    "é",
    "İ",
    "😀",
    "\u{feff}",
    "\u{a0}",
];

/// `accepts` must take `seed`, refuse some mutants of it, and never panic.
pub fn try_mutants(seed: &[u8], count: u64, accepts: impl Fn(&[u8]) -> bool + RefUnwindSafe) {
    assert!(accepts(seed), "the seed is refused: {}", seed.escape_ascii());
    let is_refused = |&number: &u64| {
        let (mut bytes, mut rng) = (seed.to_vec(), seeded(number, []));
        (0..rng.random_range(1..4)).for_each(|_| mutate(&mut bytes, &mut rng));
        !catch_unwind(|| accepts(&bytes)).unwrap_or_else(|_| panic!("on {}", bytes.escape_ascii()))
    };
    assert_ne!((0..count).filter(is_refused).count(), 0);
}

fn mutate(bytes: &mut Vec<u8>, rng: &mut impl Rng) {
    let [at, other] = [(); 2].map(|()| rng.random_range(0..=bytes.len()));
    let word = bytes[at..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    let (gone, new) = match rng.random_range(0..12) {
        0 => (bytes.len() - at, Vec::new()),
        1 | 2 => (word.min(1), vec![rng.random()]),
        3 | 4 => (0, bytes[other..].iter().take(rng.random_range(1..40)).copied().collect()),
        _ => (word, AWKWARD.choose(rng).unwrap().as_bytes().to_vec()),
    };
    bytes.splice(at..at + gone, new);
}
