//! Splits text into words.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_segmentation::UnicodeSegmentation;

/// Longer runs are addresses or codes.
const LONGEST_BYTES: usize = 64;

/// The stems of the words in `text`, in lower case and in order.
///
/// `language` is a tag such as `de` or `pt-BR`, and English if absent. Words of a language without a stemmer stay whole.
/// In scripts without spaces, such as Chinese, Japanese and Thai, each pair of neighbouring characters is a word.
pub fn words(text: &str, language: Option<&str>) -> Vec<String> {
    let stemmer = algorithm(language.unwrap_or("en")).map(Stemmer::create);
    let text = text.to_lowercase().replace('’', "'");
    let (mut words, mut run) = (Vec::new(), Vec::new());
    // The last space ends a run at the end of the text.
    for piece in text.split_word_bounds().chain([" "]) {
        if piece.starts_with(is_unspaced) {
            run.extend(piece.graphemes(true));
            continue;
        }
        words.extend(run.windows(run.len().clamp(1, 2)).map(<[&str]>::concat));
        run.clear();
        if piece.len() <= LONGEST_BYTES && piece.contains(char::is_alphanumeric) {
            words.push(stemmer.as_ref().map_or(piece.into(), |stemmer| stemmer.stem(piece)).into_owned());
        }
    }
    words
}

/// Thai and Lao, Myanmar, Khmer, kana, and Han.
fn is_unspaced(character: char) -> bool {
    let code = u32::from(character);
    matches!(code, 0xE00..=0xEFF | 0x1000..=0x109F | 0x1780..=0x17FF | 0x3040..=0x30FF | 0x3400..=0x9FFF | 0x20000..=0x3FFFF)
        && character.is_alphabetic()
}

fn algorithm(language: &str) -> Option<Algorithm> {
    Some(match language.trim().split(['-', '_']).next()?.to_ascii_lowercase().as_str() {
        "ar" => Algorithm::Arabic,
        "da" => Algorithm::Danish,
        "de" => Algorithm::German,
        "el" => Algorithm::Greek,
        "en" | "" => Algorithm::English,
        "es" => Algorithm::Spanish,
        "fi" => Algorithm::Finnish,
        "fr" => Algorithm::French,
        "hu" => Algorithm::Hungarian,
        "it" => Algorithm::Italian,
        "nb" | "nn" | "no" => Algorithm::Norwegian,
        "nl" => Algorithm::Dutch,
        "pt" => Algorithm::Portuguese,
        "ro" => Algorithm::Romanian,
        "ru" => Algorithm::Russian,
        "sv" => Algorithm::Swedish,
        "ta" => Algorithm::Tamil,
        "tr" => Algorithm::Turkish,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_stemmed_in_their_own_language() {
        assert_eq!(words("The Mayor’s RUNNING—again, in 2026!", None), ["the", "mayor", "run", "again", "in", "2026"]);
        assert_eq!(words("Häuser", Some("DE-at")), words("Haus", Some("de")));
        assert_eq!(words("running", Some("pl")), ["running"]);
    }

    #[test]
    fn scripts_without_spaces_give_pairs_of_characters() {
        assert_eq!(words("东京大学。猫 iPhone发布", Some("zh")), ["东京", "京大", "大学", "猫", "iphone", "发布"]);
        assert_eq!(words("テレビを", Some("ja")), ["テレ", "レビ", "ビを"]);
        assert_eq!(words("ข่าว", Some("th")), ["ข่า", "าว"]);
    }
}
