use super::*;

/// Young readers of sport, old readers of opera in postal district 7, and members.
fn segmentation() -> Segmentation {
    let term = |feature: &str, meaning| Term { feature: feature.into(), meaning };
    let terms = vec![
        term("age", Meaning::Number(Scale { origin: 40.0, unit: 20.0 })),
        term("district", Meaning::Label("7".into())),
        term("habits", Meaning::Label("opera".into())),
        term("habits", Meaning::Label("sport".into())),
        term("member", Meaning::Number(Scale::FLAG)),
    ];
    let centres = [vec![-1.0, 0.0, 0.0, 1.0, 0.0], vec![1.0, 1.0, 1.0, 0.0, 0.0], vec![0.0, 0.0, 0.0, 0.0, 0.9]];
    let segments =
        ["young", "old", "members"].map(|name| Segment { name: name.into(), description: "".into(), users: 1 });
    Segmentation::new(terms.into(), Rule::new(Cells::Nearest(Nearest::new(&centres))), segments.into())
}

fn features(json: &str) -> Features {
    serde_json::from_str(json).unwrap()
}

fn row(json: &str) -> Vec<Entry> {
    let Placer::Fitted(encoder, _) = segmentation().placer else { panic!("it was fitted") };
    encoder.encode(&features(json)).to_vec()
}

#[test]
fn order_repeats_and_unknown_features_change_nothing() {
    let expected = [(0, 0.5), (2, 1.0), (3, 1.0)];
    assert_eq!(row(r#"{"age": 50, "habits": ["opera", "sport"]}"#), expected);
    assert_eq!(row(r#"{"habits": ["sport", "chess", "opera", "sport"], "pet": "cat", "age": 50}"#), expected);
}

#[test]
fn a_value_sent_as_another_kind_is_understood() {
    let expected = [(0, 0.5), (1, 1.0), (3, 1.0), (4, 1.0)];
    assert_eq!(row(r#"{"age": "50", "district": 7, "habits": "sport", "member": true}"#), expected);
    assert_eq!(row(r#"{"age": "NaN", "member": false}"#), []);
}

#[test]
fn a_wild_number_is_held_in() {
    assert_eq!(row(r#"{"age": 1e300}"#), [(0, 3.0)]);
}

#[test]
fn a_stored_segmentation_places_visitors_at_the_nearest_centre() {
    let stored: Segmentation = postcard::from_bytes(&postcard::to_vec(&segmentation()).unwrap()).unwrap();
    let visitors = [r#"{"age": 20, "habits": ["sport"]}"#, r#"{"age": 70, "district": "7"}"#, r#"{"pet": "cat"}"#];
    assert_eq!(visitors.map(|json| stored.segment_of(&features(json))), [0, 1, 2]);
    assert_eq!(stored.default_segment(), 2);
}
