//! Files in S3-compatible storage. Each call blocks.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::io::AsyncWriteExt;

use crate::{Error, set_up_tls};

/// When an object was changed, and its length.
type Stamp = (SystemTime, u64);
type Failure = Box<dyn std::error::Error + Send + Sync>;

const RETRY_FOR: Duration = Duration::from_secs(10);
const PIECE_BYTES: u64 = 8 << 20;

/// An object, or a folder of them.
#[derive(Clone)]
pub struct Remote {
    store: Arc<dyn ObjectStore>,
    path: object_store::path::Path,
    url: String,
}

impl Remote {
    /// None unless `path` is `s3://BUCKET/KEY`. The endpoint and the keys come from the usual `AWS_` variables.
    pub fn at(path: &Path) -> Result<Option<Remote>, Error> {
        let Some(place) = masthead_engine::config::place_in_s3(path) else { return Ok(None) };
        let (url, (bucket, key)) = (path.display().to_string(), place.split_once('/').unwrap_or((place, "")));
        let open = || -> Result<_, Failure> {
            let builder = AmazonS3Builder::from_env();
            // Otherwise the client would ask the network who it is, and take long to find that nobody answers.
            let sources = [
                Key::AccessKeyId,
                Key::WebIdentityTokenFile,
                Key::MetadataEndpoint,
                Key::ContainerCredentialsRelativeUri,
                Key::ContainerCredentialsFullUri,
            ];
            if sources.iter().all(|source| builder.get_config_value(source).is_none()) {
                return Err(
                    "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL unless it is on AWS".into(),
                );
            }
            set_up_tls();
            let is_plain = builder.get_config_value(&Key::Endpoint).is_some_and(|own| own.starts_with("http://"));
            let retry = RetryConfig { retry_timeout: RETRY_FOR, max_retries: 5, ..RetryConfig::default() };
            let store = builder.with_bucket_name(bucket).with_allow_http(is_plain).with_retry(retry).build()?;
            Ok(Remote { store: Arc::new(store), path: object_store::path::Path::parse(key)?, url: url.clone() })
        };
        open().map(Some).map_err(|cause| Error::Remote { url, cause: cause.to_string() })
    }

    /// Likewise, or else a folder of this machine, which must be there.
    pub(crate) fn or_folder(path: &Path) -> Result<Remote, Error> {
        let local = || {
            let (url, store) = (path.display().to_string(), LocalFileSystem::new_with_prefix(path));
            let store = store.map_err(|cause| Error::Remote { url: url.clone(), cause: cause.to_string() })?;
            Ok(Remote { store: Arc::new(store), path: Default::default(), url })
        };
        Remote::at(path)?.map_or_else(local, Ok)
    }

    pub(crate) fn join(&self, name: &str) -> Remote {
        let url = format!("{}/{name}", self.url.trim_end_matches('/'));
        Remote { store: self.store.clone(), path: self.path.clone().join(name), url }
    }

    pub fn stamp(&self) -> Result<Stamp, Error> {
        self.run(async { Ok(stamp(&self.store.head(&self.path).await?)) })
    }

    /// The names and stamps of a folder's objects.
    pub(crate) fn list(&self) -> Result<Vec<(String, Stamp)>, Error> {
        let listed = self.run(async { Ok(self.store.list_with_delimiter(Some(&self.path)).await?.objects) })?;
        Ok(listed.iter().filter_map(|own| Some((own.location.filename()?.into(), stamp(own)))).collect())
    }

    pub fn download(&self, to: &mut (impl Write + Send)) -> Result<(), Error> {
        self.run(async {
            let mut pieces = self.store.get(&self.path).await?.into_stream();
            while let Some(piece) = pieces.try_next().await? {
                to.write_all(&piece)?;
            }
            Ok(())
        })
    }

    /// Takes the file as long as it now is. The object appears whole or not at all.
    pub fn upload(&self, file: &File) -> Result<(), Error> {
        self.run(async {
            let (mut rest, mut object) =
                (file.take(file.metadata()?.len()), BufWriter::new(self.store.clone(), self.path.clone()));
            while rest.limit() > 0 {
                let mut piece = vec![0; rest.limit().min(PIECE_BYTES) as usize];
                rest.read_exact(&mut piece)?;
                object.put(piece.into()).await?;
            }
            Ok(object.shutdown().await?)
        })
    }

    pub(crate) fn remove(&self) -> Result<(), Error> {
        self.run(async { Ok(self.store.delete(&self.path).await?) })
    }

    /// On a thread of its own, as the caller may be on one of another runtime.
    fn run<T: Send>(&self, work: impl Future<Output = Result<T, Failure>> + Send) -> Result<T, Error> {
        let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work);
        let result = std::thread::scope(|scope| scope.spawn(run).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        result.map_err(|cause| Error::Remote { url: self.url.clone(), cause: cause.to_string() })
    }
}

fn stamp(object: &ObjectMeta) -> Stamp {
    (object.last_modified.into(), object.size)
}
