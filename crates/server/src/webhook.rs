//! Posts alarms to the site's webhook, as they are raised and as they end.

use std::sync::mpsc::Receiver;
use std::thread;
use std::time::Duration;

use serde::Serialize;

use crate::alarms::Alarm;
use crate::outbound::{http_settings, in_words};

/// Past this many that wait, more are only logged.
pub(crate) const WAITING_NOTICES: usize = 256;
const SECONDS_BEFORE_EACH_TRY: [u64; 4] = [0, 2, 20, 120];

/// Slack, Mattermost and Google Chat show `text`.
#[derive(Serialize)]
pub(crate) struct Notice {
    text: String,
    #[serde(flatten)]
    alarm: Alarm,
    raised: bool,
}

impl Notice {
    pub fn new(alarm: Alarm, raised: bool) -> Notice {
        // In Slack, these would let a module's name mention everyone.
        let detail = alarm.detail.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        Notice { text: format!("Masthead alarm{}: {detail}", if raised { "" } else { " ended" }), alarm, raised }
    }

    /// Only an admin sets the address, so it may be private.
    pub fn post(&self, url: &str) -> Result<(), String> {
        let response = http_settings().max_redirects(0).build().new_agent().post(url).send_json(self);
        match response.map_err(in_words)?.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("it answered {status}")),
        }
    }
}

/// Sends each notice to its address, in order, until there are no more.
pub(crate) fn deliver(notices: Receiver<(String, Notice)>) {
    for (url, notice) in notices {
        for seconds in SECONDS_BEFORE_EACH_TRY {
            thread::sleep(Duration::from_secs(seconds));
            match notice.post(&url) {
                Ok(()) => break,
                Err(reason) => tracing::warn!("cannot post an alarm to the webhook: {reason}"),
            }
        }
    }
}
