//! Feeds arbitrary bytes to the parsers. None may panic, and what one accepts must be fit to store and to serve.
//!
//! The tests try seeded mutations of the files in `seeds`. ARCHITECTURE.md says how to go deeper with libFuzzer.

mod mutation;
mod site;
mod tables;

pub use mutation::try_mutants;

/// It tells whether the bytes were accepted.
pub fn target(name: &str) -> fn(&[u8]) -> bool {
    match name {
        "config" => site::config,
        "requests" => site::requests,
        "tables" => tables::read_as_each_table,
        _ => panic!("there is no target `{name}`"),
    }
}

#[test]
fn mutants_of_every_seed_are_taken_or_refused() {
    let list = |path| std::fs::read_dir(path).unwrap().map(Result::unwrap);
    for folder in list(concat!(env!("CARGO_MANIFEST_DIR"), "/seeds").into()) {
        for file in list(folder.path()) {
            try_mutants(&std::fs::read(file.path()).unwrap(), 300, target(folder.file_name().to_str().unwrap()));
        }
    }
}
