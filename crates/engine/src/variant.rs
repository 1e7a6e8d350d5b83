pub struct Variant { pub id: String, pub title: Option<String>, pub image: Option<String> }
