//! What Masthead keeps in NATS, and the calls on it. Each blocks, and gives up within seconds.

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use async_nats::jetstream::{self, object_store, stream};
use async_nats::{Client, ConnectOptions, ServerAddr};
use futures_util::StreamExt;
use futures_util::stream::ReadyChunks;
use percent_encoding::percent_decode_str;
use tokio::io::AsyncReadExt;
use tokio::runtime::{Builder, Runtime};

use super::Submission;
use crate::Error;

const STREAM: &str = "MASTHEAD";
const SUBMISSIONS: &str = "masthead.journal.whole";
/// For a submission that is too large for a message. The message names it in the bucket of parcels.
const POINTERS: &str = "masthead.journal.pointer";
const PARCELS: &str = "masthead_parcels";
pub(super) const CHARTERS: &str = "masthead_charter";
pub(super) const LEASES: &str = "masthead_lease";

/// A node that is away for longer must start from a backup. It is under the time in which a forgotten user is erased.
const KEPT_FOR: Duration = Duration::from_hours(48);
pub(super) const LEASE: Duration = Duration::from_secs(10);
/// Every node sends something each second, so a longer silence is a fault.
const TIMEOUT: Duration = Duration::from_millis(2_500);
const PARCEL_TIMEOUT: Duration = Duration::from_secs(60);
const MESSAGES_A_FRAME: usize = 32;

/// Apart from the server's, so that a flood of visits does not hold up the journal.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("nats").enable_all().build();
    runtime.expect("the system can start a thread")
});

pub(super) struct Nats {
    pub client: Client,
    pub jetstream: jetstream::Context,
}

/// The stream's messages from some point on.
pub(super) struct Subscription(ReadyChunks<pull::Stream>);

impl Nats {
    /// It connects in the background, now and whenever the connection is lost.
    pub fn connect(urls: &str) -> Result<Nats, Error> {
        let servers = urls.split(',').map(|url| url.trim().parse::<ServerAddr>()).collect::<Result<Vec<_>, _>>();
        let servers =
            servers.map_err(|_| Error::Cluster("--nats takes addresses such as nats://10.0.0.5:4222".into()))?;
        crate::set_up_tls();
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into();
        let options = match servers.iter().find_map(|server| Some((server.username()?, server.password()))) {
            Some((user, Some(password))) => ConnectOptions::with_user_and_password(decoded(user), decoded(password)),
            Some((token, None)) => ConnectOptions::with_token(decoded(token)),
            None => ConnectOptions::new(),
        };
        let options = options.name("masthead").retry_on_initial_connect().ping_interval(TIMEOUT);
        let options = options.reconnect_delay_callback(|attempts| super::PAUSE * attempts.min(3) as u32 / 2);
        call(TIMEOUT, async {
            let client = options.connect(servers).await?;
            Ok(Nats { jetstream: jetstream::new(client.clone()), client })
        })
    }

    pub fn runtime(&self) -> &'static Runtime {
        &RUNTIME
    }

    /// Makes whatever is missing. What is there keeps the limits that its operator has given it.
    pub fn prepare(&self) -> Result<(), Error> {
        self.call(4 * TIMEOUT, async {
            let num_replicas = if self.client.server_info().cluster.is_some() { 3 } else { 1 };
            let (name, subjects) = (STREAM.into(), vec![SUBMISSIONS.into(), POINTERS.into()]);
            let config = stream::Config { name, subjects, max_age: KEPT_FOR, num_replicas, ..Default::default() };
            self.jetstream.get_or_create_stream(config).await?;
            // A bucket of keys is such a stream. The client's own call for one fails on NATS 2.9, and lets any replica answer.
            for (bucket, max_age) in [(CHARTERS, Duration::ZERO), (LEASES, LEASE)] {
                let (name, subjects) = (format!("KV_{bucket}"), vec![format!("$KV.{bucket}.>")]);
                let config = stream::Config { name, subjects, max_age, num_replicas, ..Default::default() };
                self.jetstream.get_or_create_stream(stream::Config { max_messages_per_subject: 1, ..config }).await?;
            }
            if self.jetstream.get_object_store(PARCELS).await.is_err() {
                // A parcel must outlast the message that names it.
                let (bucket, max_age) = (PARCELS.into(), KEPT_FOR + Duration::from_hours(1));
                let config = object_store::Config { bucket, max_age, num_replicas, ..Default::default() };
                self.jetstream.create_object_store(config).await?;
            }
            Ok(())
        })
    }

    /// The numbers of the stream's first message and its last.
    pub fn sequences(&self) -> Result<(u64, u64), Error> {
        self.call(TIMEOUT, async {
            let stream = self.jetstream.get_stream(STREAM).await?;
            let stream::Info { state, cluster, .. } = stream.cached_info();
            if cluster.as_ref().is_some_and(|cluster| cluster.name.is_some() && cluster.leader.is_none()) {
                return Err("the stream has no leader".into());
            }
            Ok((state.first_sequence, state.last_sequence))
        })
    }

    /// Returns once a quorum has it. After an error it may have been stored all the same.
    pub fn publish(&self, submission: &Submission) -> Result<(), Error> {
        let (mut subject, mut bytes) = (SUBMISSIONS, submission.encode());
        if bytes.len() > self.client.server_info().max_payload / 8 * 7 {
            let name = format!("{:032x}", u128::from_le_bytes(crate::random()));
            self.call(PARCEL_TIMEOUT, async {
                Ok(self.jetstream.get_object_store(PARCELS).await?.put(name.as_str(), &mut bytes.as_slice()).await?)
            })?;
            (subject, bytes) = (POINTERS, name.into());
        }
        self.call(TIMEOUT, async { Ok(self.jetstream.publish(subject, bytes.into()).await?.await.map(drop)?) })
    }

    /// The consumer keeps no state worth having, and goes away by itself.
    pub fn subscribe(&self, start_sequence: u64) -> Result<Subscription, Error> {
        let config = pull::Config {
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence },
            ack_policy: AckPolicy::None,
            inactive_threshold: 4 * TIMEOUT,
            num_replicas: 1,
            memory_storage: true,
            ..Default::default()
        };
        self.call(TIMEOUT, async {
            let consumer = self.jetstream.get_stream_no_info(STREAM).await?.create_consumer(config).await?;
            let messages = consumer.stream().max_messages_per_batch(2 * MESSAGES_A_FRAME).messages().await?;
            Ok(Subscription(messages.ready_chunks(MESSAGES_A_FRAME)))
        })
    }

    /// The next that have come, each with its number.
    pub fn receive(&self, subscription: &mut Subscription) -> Result<Vec<(u64, Submission)>, Error> {
        let messages = self.call(TIMEOUT, async {
            let messages = subscription.0.next().await.ok_or("the consumer has ended")?;
            Ok(messages.into_iter().collect::<Result<Vec<_>, _>>()?)
        })?;
        let open = |message: jetstream::Message| {
            let sequence = message.info().map_err(failure)?.stream_sequence;
            let submission = match message.subject.as_str() {
                POINTERS => Submission::decode(&self.parcel(&String::from_utf8_lossy(&message.payload))?, sequence),
                _ => Submission::decode(&message.payload, sequence),
            };
            Ok((sequence, submission?))
        };
        messages.into_iter().map(open).collect()
    }

    /// The client would hold back what is sent without a connection, until long after its sender has been refused.
    pub fn call<T>(
        &self,
        timeout: Duration,
        work: impl Future<Output = Result<T, async_nats::Error>>,
    ) -> Result<T, Error> {
        if self.is_connected() { call(timeout, work) } else { Err(failure("there is no connection")) }
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    fn parcel(&self, name: &str) -> Result<Vec<u8>, Error> {
        self.call(PARCEL_TIMEOUT, async {
            let mut bytes = Vec::new();
            self.jetstream.get_object_store(PARCELS).await?.get(name).await?.read_to_end(&mut bytes).await?;
            Ok(bytes)
        })
    }
}

fn call<T>(timeout: Duration, work: impl Future<Output = Result<T, async_nats::Error>>) -> Result<T, Error> {
    RUNTIME.block_on(async {
        tokio::time::timeout(timeout, work).await.map_err(|_| failure("it did not answer"))?.map_err(failure)
    })
}

fn failure(cause: impl Display) -> Error {
    Error::Nats(cause.to_string())
}
