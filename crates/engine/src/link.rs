//! Items' links: which are safe to put in a page, and which lead to the same story.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use url::Url;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::Refusal;

/// Parameters that say how a reader came, and not what they came for.
const TRACKING_PREFIXES: [&str; 6] = ["utm_", "at_", "mtm_", "pk_", "fbclid", "gclid"];

/// Parses a link as a browser would. A relative one gets a host that no site has.
fn resolve(link: &str) -> Option<Url> {
    static BASE: LazyLock<Url> = LazyLock::new(|| Url::parse("https://relative.invalid/").expect("it is a URL"));
    BASE.join(link).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Whether following it can only open a web page, and never run a script.
pub fn is_safe(link: &str) -> bool {
    resolve(link).is_some()
}

pub(crate) fn check(field: impl Into<String>, link: Option<&str>) -> Result<(), Refusal> {
    match link.filter(|link| !is_safe(link)) {
        Some(link) => Err(Refusal::new(field, format!("must be an http, https or relative link, and is `{link:.64}`"))),
        None => Ok(()),
    }
}

/// Hashes that every spelling of a link shares: one with its host, and one without.
pub(crate) fn hashes(link: &str) -> Option<[u64; 2]> {
    let url = resolve(link)?;
    let mut page: Vec<u8> = percent_decode_str(url.path().trim_end_matches('/')).collect();
    for (name, value) in url.query_pairs().filter(|(name, _)| !is_tracking(name)) {
        page.extend([b"?", name.as_bytes(), b"=", value.as_bytes()].concat());
    }
    let page = xxh3_64(&page);
    Some([xxh3_64_with_seed(url.host_str()?.trim_start_matches("www.").as_bytes(), page), page])
}

/// A feed's link would otherwise credit the feed with the page's clicks.
pub fn without_tracking(link: &str) -> String {
    let Ok(mut url) = Url::parse(link) else { return link.into() };
    let kept: Vec<_> = url.query().unwrap_or_default().split('&').filter(|pair| !is_tracking(pair)).collect();
    let query = kept.join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    url.into()
}

fn is_tracking(parameter: &str) -> bool {
    TRACKING_PREFIXES.iter().any(|prefix| parameter.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_script_is_safe() {
        for link in
            ["javascript:go()", " \u{1}JaVa\tScr\nipt:go()", "data:text/html,x", "vbscript:x", "blob:https://a/b"]
        {
            assert!(!is_safe(link), "{link}");
        }
        for link in ["/a1", "a1?x=javascript:", "//cdn.example/a.jpg", "HTTPS://news.example/é", "#top", ""] {
            assert!(is_safe(link), "{link}");
        }
    }

    #[test]
    fn spellings_of_one_page_agree_and_other_pages_do_not() {
        let [whole, page] = hashes("https://www.news.example/café/?p=1&utm_source=rss#top").unwrap();
        assert_eq!(hashes("http://news.example/caf%C3%A9?p=1"), Some([whole, page]));
        assert_eq!(hashes("/café?p=1").unwrap()[1], page);
        assert_ne!(hashes("https://other.example/café?p=1").unwrap()[0], whole);
        assert_ne!(hashes("https://news.example/café?p=2").unwrap()[1], page);
        assert_eq!(without_tracking("https://a.example/b?utm_medium=rss&p=1%202#c"), "https://a.example/b?p=1%202#c");
        assert_eq!(without_tracking("https://a.example/b?at_medium=RSS"), "https://a.example/b");
    }
}
