//! Programs that say what they are. One that poses as a browser is held to a client's allowance like any other.

const SIGNS: [&str; 20] = [
    "bot",
    "crawl",
    "spider",
    "slurp",
    "archiver",
    // Crawlers link to a page about themselves, and browsers do not.
    "+http",
    "facebookexternalhit",
    "meta-external",
    "mediapartners",
    "googleother",
    "google-inspectiontool",
    "google-read-aloud",
    "bingpreview",
    "prerender",
    "lighthouse",
    "pagespeed",
    "pingdom",
    "gtmetrix",
    "ptst/",
    "whatsapp/",
];
/// A maker of phones.
const NO_SIGN: &str = "cubot";

pub(crate) fn is_crawler(user_agent: &str) -> bool {
    let agent = user_agent.to_ascii_lowercase();
    SIGNS.iter().any(|sign| agent.contains(sign)) && !agent.contains(NO_SIGN)
}
