//! Who may join a cluster. Its first node writes a charter, which has the secrets that all nodes share.

use std::sync::Arc;
use std::time::Duration;

use aes_siv::KeyInit;
use aes_siv::siv::Aes128Siv;
use async_nats::jetstream::kv::CreateErrorKind;
use masthead_engine::{Config, Time};
use serde::{Deserialize, Serialize};

use super::nats::{CHARTERS, Nats};
use super::{Settings, patiently};
use crate::disk::Disk;
use crate::envelope::Format;
use crate::recovery::reopen;
use crate::{Error, Position, Recovered, Secrets, random};

/// The file that has the id of a folder's cluster.
pub(crate) const MEMBERSHIP: &str = "cluster";
const MEMBERSHIP_FORMAT: Format = Format { magic: *b"MASTMMBR", version: 1 };
const KEY: &str = "charter";
const FORMAT: Format = Format { magic: *b"MASTCHRT", version: 1 };
const TIMEOUT: Duration = Duration::from_secs(3);
const NO_HEADERS: [&[u8]; 0] = [];

#[derive(Serialize, Deserialize)]
struct Charter {
    id: u64,
    /// The end of the journal that the first node had, which comes before the stream. None if it was new.
    base: Option<Position>,
    /// Under the admin key.
    sealed_secrets: Vec<u8>,
}

/// A node's folder would part from its cluster if it were served alone.
pub(crate) fn check_alone(disk: &dyn Disk) -> Result<(), Error> {
    match membership(disk)? {
        None => Ok(()),
        Some(_) => Err(refusal(
            disk,
            "belongs to a cluster, so it needs --nats; to take it out for good, delete its file `cluster`",
        )),
    }
}

/// Founds the cluster or joins it, and opens the folder. Gives the cluster's id.
pub(super) fn admit(
    disk: Arc<dyn Disk>,
    nats: &Nats,
    settings: &Settings<'_>,
    config: &Config,
) -> Result<(u64, Secrets, Recovered), Error> {
    let (secrets, member_of) = (Secrets::open(&*disk, settings.seed)?, membership(&*disk)?);
    let recovered = reopen(disk.clone(), config.retention, Time(0))?;
    let base = (recovered.state.config_version() > 0).then(|| recovered.writer.progress().journal);
    let own = |id, base| Charter { id, base, sealed_secrets: seal(&secrets, settings.admin_key) };
    if let Some(id) = member_of {
        match patiently(|| read(nats)) {
            // It will find out once NATS is back, as a stream that is another cluster's is refused.
            Err(Error::Nats(_)) => {}
            Ok(Some(charter)) if charter.id == id => {
                if charter.open(settings.admin_key).is_none() {
                    tracing::warn!("this node has another admin key than the cluster had; new nodes now need this one");
                    write(nats, &own(id, charter.base), true)?;
                }
            }
            Ok(_) => {
                let advice =
                    "check --nats. If NATS has lost its data, delete the file `cluster` to found a new one from here";
                return Err(refusal(&*disk, &format!("belongs to a cluster that this NATS does not have; {advice}")));
            }
            Err(error) => return Err(error),
        }
        return Ok((id, secrets, recovered));
    }

    let proposal = own(u64::from_le_bytes(random()).max(1), base);
    let charter = patiently(|| {
        nats.prepare().and_then(|()| write(nats, &proposal, false))?;
        read(nats)?.ok_or_else(|| Error::Nats("the charter was not kept".into()))
    })?;
    let shared = charter.open(settings.admin_key).ok_or_else(|| {
        Error::Cluster(
            "the cluster on this NATS has another admin key; give every node the same MASTHEAD_ADMIN_KEY".into(),
        )
    })?;
    match base {
        None if charter.base.is_some() => {
            let advice =
                "the cluster began from a server's data; fill it with `masthead restore` from a backup of a node";
            return Err(refusal(&*disk, &format!("is empty, and {advice}")));
        }
        None => shared.save(&*disk)?,
        Some(_) if base == charter.base && secrets == shared => {}
        Some(_) => return Err(refusal(&*disk, "has a journal that the cluster on this NATS did not begin from")),
    }
    disk.write(MEMBERSHIP, &MEMBERSHIP_FORMAT.wrap(&charter.id))?;
    Ok((charter.id, shared, recovered))
}

/// Refuses to go on with a stream that has taken the place of the cluster's own.
pub(super) fn check_still(nats: &Nats, cluster: u64) -> Result<(), Error> {
    match read(nats)? {
        Some(charter) if charter.id == cluster => Ok(()),
        _ => Err(Error::Cluster("NATS no longer has this node's cluster".into())),
    }
}

impl Charter {
    fn open(&self, admin_key: &str) -> Option<Secrets> {
        postcard::from_bytes(&cipher(admin_key).decrypt(NO_HEADERS, &self.sealed_secrets).ok()?).ok()
    }
}

fn seal(secrets: &Secrets, admin_key: &str) -> Vec<u8> {
    let plain = postcard::to_vec(secrets).expect("secrets serialise");
    cipher(admin_key).encrypt(NO_HEADERS, &plain).expect("only too many headers can fail")
}

fn cipher(admin_key: &str) -> Aes128Siv {
    Aes128Siv::new(&blake3::derive_key("masthead charter 1", admin_key.as_bytes()).into())
}

fn read(nats: &Nats) -> Result<Option<Charter>, Error> {
    use async_nats::jetstream::ErrorCode;
    use async_nats::jetstream::context::GetStreamErrorKind::JetStream;
    let bytes = nats.call(TIMEOUT, async {
        match nats.jetstream.get_stream(format!("KV_{CHARTERS}")).await.map_err(|error| error.kind()) {
            Err(JetStream(error)) if error.error_code() == ErrorCode::STREAM_NOT_FOUND => Ok(None),
            // A server that is starting may not know the key yet, and that is no proof that there is none.
            _ => Ok(Some(nats.jetstream.get_key_value(CHARTERS).await?.get(KEY).await?.ok_or("there is no charter")?)),
        }
    })?;
    bytes.map(|bytes| FORMAT.unwrap(&bytes, CHARTERS.into())).transpose()
}

/// Unless it is to `replace` one, the first charter stays.
fn write(nats: &Nats, charter: &Charter, replace: bool) -> Result<(), Error> {
    nats.call(TIMEOUT, async {
        let (bucket, bytes) = (nats.jetstream.get_key_value(CHARTERS).await?, FORMAT.wrap(charter).into());
        if replace {
            return Ok(bucket.put(KEY, bytes).await.map(drop)?);
        }
        match bucket.create(KEY, bytes).await {
            Err(error) if error.kind() != CreateErrorKind::AlreadyExists => Err(error.into()),
            _ => Ok(()),
        }
    })
}

fn membership(disk: &dyn Disk) -> Result<Option<u64>, Error> {
    match disk.read(MEMBERSHIP) {
        Err(error) if error.is_not_found() => Ok(None),
        bytes => MEMBERSHIP_FORMAT.unwrap(&bytes?, disk.path(MEMBERSHIP)).map(Some),
    }
}

fn refusal(disk: &dyn Disk, reason: &str) -> Error {
    Error::Cluster(format!("{} {reason}", disk.path("").display()))
}
