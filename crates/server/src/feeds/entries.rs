//! Turns an RSS, Atom or JSON feed into items.

use feed_rs::model::{Entry, Link};
use feed_rs::parser::{Builder, ParseErrorKind, ParseFeedError};
use foldhash::HashSet;
use masthead_engine::features::Value;
use masthead_engine::{Features, Item, Time, limits, link};
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::markup::{Plain, plain};

const MOST_ENTRIES: usize = 1_000;
const MOST_CATEGORIES: usize = 8;
const TITLE_BYTES: usize = 1_000;
const TEXT_BYTES: usize = 2_000;
const LINK_BYTES: usize = 4_000;

/// The items, and how many entries gave none, as they had no link that is safe to show or repeated another.
pub(super) fn read(document: &[u8], address: &str, now: Time) -> Result<(Vec<Item>, usize), String> {
    // The library's own ids hash the title, so a corrected headline would be a new story.
    let parser = Builder::new().base_uri(Some(address)).id_generator(|_, _, _| String::new()).build();
    let feed = parser.parse(document).map_err(|error| match error {
        ParseFeedError::ParseError(ParseErrorKind::NoFeedRoot) => "it is not an RSS or Atom feed".into(),
        other => format!("it is not a valid feed: {:.200}", other.to_string()),
    })?;
    let (base, mut ids) = (Url::parse(address).map_err(|error| error.to_string())?, HashSet::default());
    let entries = &feed.entries[..feed.entries.len().min(MOST_ENTRIES)];
    let items = entries.iter().filter_map(|entry| item(entry, &base, feed.language.as_ref(), now));
    let items: Vec<_> = items.filter(|item| ids.insert(item.id.clone())).collect();
    match (items.len(), entries.len()) {
        (_, 0) => Err("it has no entries".into()),
        (0, _) => Err("none of its entries has a link".into()),
        (kept, all) => Ok((items, all - kept)),
    }
}

fn item(entry: &Entry, base: &Url, language: Option<&String>, now: Time) -> Option<Item> {
    let absolute = |link: &str| {
        let url = base.join(link).ok().map(String::from);
        url.filter(|url| !link.trim().is_empty() && link::is_safe(url) && url.len() <= LINK_BYTES)
    };
    let is_the_story = |link: &&Link| {
        let is_a_page = link.media_type.as_deref().is_none_or(|kind| kind.contains("html"));
        is_a_page && link.target.is_none() && link.rel.as_deref().is_none_or(|rel| rel == "alternate")
    };
    let permalink = Some(&entry.id).filter(|id| id.starts_with("http"));
    let url =
        link::without_tracking(&absolute(entry.links.iter().find(is_the_story).map(|link| &link.href).or(permalink)?)?);
    let id = if entry.id.is_empty() { &url } else { &entry.id };
    let summary = entry.summary.as_ref().map(|own| read_as(own.content_type.subty().as_str(), &own.content));
    let body =
        entry.content.as_ref().and_then(|own| Some(read_as(own.content_type.subty().as_str(), own.body.as_ref()?)));
    let mut texts = summary.iter().chain(&body);
    let published = entry.published.or(entry.updated).map(|time| Time(time.timestamp_millis()));
    Some(Item {
        title: entry
            .title
            .as_ref()
            .and_then(|title| cut(&read_as(title.content_type.subty().as_str(), &title.content).text, TITLE_BYTES)),
        text: texts.clone().find_map(|own| cut(&own.text, TEXT_BYTES)),
        image: media_image(entry).or_else(|| texts.find_map(|own| own.image.as_deref())).and_then(absolute),
        language: entry.language.as_ref().or(language).and_then(|tag| cut(tag.trim(), limits::ID_BYTES)),
        // What a feed lists is out. A date in the future is a wrong time zone, and no embargo.
        starts: published.filter(|time| (Time(0)..=now).contains(time)),
        features: categories(entry),
        url: Some(url.clone()),
        ..Item::new(if id.len() <= limits::ID_BYTES { id.clone() } else { format!("{:016x}", xxh3_64(id.as_bytes())) })
    })
}

/// Plain text keeps what looks like a tag. Its entities are decoded, as many feeds escape theirs twice.
fn read_as(kind: &str, text: &str) -> Plain {
    if kind == "plain" { plain(&text.replace('<', "&lt;")) } else { plain(text) }
}

fn cut(text: &str, bytes: usize) -> Option<String> {
    (!text.is_empty()).then(|| text[..text.floor_char_boundary(bytes)].into())
}

fn media_image(entry: &Entry) -> Option<&str> {
    let contents = entry.media.iter().flat_map(|media| &media.content);
    let contents = contents
        .filter_map(|own| Some((own.url.as_ref()?.as_str(), own.content_type.as_ref().map(|kind| kind.as_str()))));
    let enclosures = entry.links.iter().filter(|link| link.rel.as_deref() == Some("enclosure"));
    let mut files = contents.chain(enclosures.map(|link| (link.href.as_str(), link.media_type.as_deref())));
    let is_picture = |(url, kind): &(&str, Option<&str>)| match kind {
        Some(kind) => kind.starts_with("image/"),
        None => [".jpg", ".jpeg", ".png", ".webp", ".avif", ".gif"].iter().any(|end| url.to_lowercase().contains(end)),
    };
    let thumbnail = || entry.media.iter().flat_map(|media| &media.thumbnails).map(|own| own.image.uri.as_str()).next();
    files.find(is_picture).map(|(url, _)| url).or_else(thumbnail)
}

fn categories(entry: &Entry) -> Features {
    let names = entry.categories.iter().map(|own| plain(own.label.as_ref().unwrap_or(&own.term)).text.to_lowercase());
    let mut seen = HashSet::default();
    let names = names.filter(|name| limits::check_id(name).is_ok() && seen.insert(name.clone()));
    let names: Vec<_> = names.take(MOST_CATEGORIES).collect();
    (!names.is_empty())
        .then(|| ("category", Value::Set(names.iter().map(String::as_str).collect())))
        .into_iter()
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const NOW: Time = Time::from_second(1_800_000_000);

    fn items(document: &[u8]) -> (serde_json::Value, usize) {
        let (items, skipped) = read(document, "https://news.example/feeds/top", NOW).unwrap();
        let tell =
            |item: &Item| json!([item.id, item.title, item.text, item.url, item.image, item.starts, item.features]);
        (items.iter().map(tell).collect(), skipped)
    }

    fn try_mutants(document: &[u8]) {
        masthead_fuzz::try_mutants(document, 5_000, |mutant| {
            let read = read(mutant, "https://news.example/feeds/top", NOW);
            read.map(|(items, _)| items.iter().for_each(|item| item.check().unwrap())).is_ok()
        });
    }

    #[test]
    fn rss_as_publishing_systems_write_it() {
        let document = b"<?xml version='1.0' encoding='ISO-8859-1'?><rss version='2.0'><channel>
            <item><title><![CDATA[Caf\xe9&#8217;s <b>new</b> menu]]></title><comments>/talk</comments>
              <link>/a?utm_source=rss</link><pubDate>Mon, 04 Jan 2027 10:00:00 +0100</pubDate>
              <description><![CDATA[<img width=1 src=/count><p>So<em>up</em></p><script>go()</script>&amp; bread<img src='a.jpg'>]]></description>
              <category>Food</category><category>food</category></item>
            <item><guid>7</guid><link>https://news.example/b</link><pubDate>Mon, 04 Jan 2100 10:00:00 GMT</pubDate>
              <enclosure url='https://news.example/b.mp3' type='audio/mpeg'/></item>
            <item><guid>7</guid><link>https://news.example/again</link></item>
            <item><title>Script</title><link>javascript:go()</link></item><item><title>No link</title></item>
            </channel></rss>";
        let (a, b) = ("https://news.example/a", "https://news.example/b");
        let expected = json!([
            [a, "Café’s <b>new</b> menu", "Soup & bread", a, "https://news.example/feeds/a.jpg", "2027-01-04T09:00:00Z", {"category": ["food"]}],
            ["7", null, null, b, null, null, {}],
        ]);
        assert_eq!(items(document), (expected, 3));
        try_mutants(document);
    }

    #[test]
    fn atom_says_which_titles_are_html() {
        let document = b"<feed xmlns='http://www.w3.org/2005/Atom'><entry><id>urn:1</id>
            <title type='html'>&lt;i&gt;Hamlet&lt;/i&gt; &amp;amp; us</title><updated>2027-01-04T10:00:00Z</updated>
            <link rel='edit' href='/edit/1'/><link href='/1'/><summary>1 &lt; 2</summary></entry></feed>";
        let expected =
            json!([["urn:1", "Hamlet & us", "1 < 2", "https://news.example/1", null, "2027-01-04T10:00:00Z", {}]]);
        assert_eq!(items(document), (expected, 0));
        try_mutants(document);
    }

    #[test]
    fn what_is_no_feed_says_so() {
        let nested = format!("<rss version='2.0'><channel><item><description>{}", "<b>".repeat(200_000));
        for (document, expected) in [
            ("<!doctype html><html><body>Home</body></html>", "not an RSS or Atom feed"),
            ("", "not an RSS or Atom feed"),
            ("<rss version='2.0'><channel></channel></rss>", "no entries"),
            (&nested, ""),
        ] {
            let error = read(document.as_bytes(), "https://news.example/", NOW).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
