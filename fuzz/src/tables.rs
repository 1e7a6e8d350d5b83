//! The readers of tables and of others' logs.

use masthead_tables::{
    Impression, ImpressionReader, Interests, Observation, ObservationReader, Purpose, ReadOptions, read_cells,
    read_graph, read_items, read_scores, read_users,
};

pub fn read_as_each_table(bytes: &[u8]) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (path, options) = (file.path(), &ReadOptions::default());
    std::fs::write(path, bytes).unwrap();
    let log = ImpressionReader::open(path, options).and_then(ImpressionReader::with_features);
    let observations = ObservationReader::open(path, options, Purpose::Train);
    let results = [
        log.and_then(|log| log.fold(&|_, _| {}, || (), |(), row| check_impression(row), drop)),
        observations.and_then(|rows| rows.fold(&|_, _| {}, || (), |(), row| check_observation(row), drop)),
        read_items(path, options).map(|items| items.iter().for_each(|item| item.check().unwrap())),
        read_users(path, options, Interests::Latest, &|_, _| {}).map(drop),
        read_cells(path, options).map(drop),
        read_graph(path, options).map(drop),
        read_scores(path, options, |_| Ok(())).map(drop),
    ];
    for error in results.iter().filter_map(|result| result.as_ref().err()).map(ToString::to_string) {
        assert!(error.contains(path.to_str().unwrap()) && error.len() < 4_000, "{error}");
    }
    results.iter().any(Result::is_ok)
}

fn check_impression(row: &Impression<'_>) {
    let chances = [row.propensity, row.propensity_given_above, row.propensity_across_buckets];
    assert!(chances.iter().flatten().all(|chance| (0.0..=1.0).contains(chance)), "{row:?}");
    assert!(row.outcomes.iter().flatten().all(|value| value.is_finite()), "{row:?}");
    check_observation(&row.into());
}

fn check_observation(row: &Observation<'_>) {
    assert!(row.slot >= 1 && !row.item.is_empty() && row.response.is_some_and(f64::is_finite), "{row:?}");
    assert!((0.0..f64::INFINITY).contains(&row.weight), "{row:?}");
}
