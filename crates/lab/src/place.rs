//! Files that may be on this machine or in S3-compatible storage.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use masthead_store::{Error as StoreError, Remote};
use masthead_tables::{Error, Result};
use tempfile::TempDir;

/// Where to write a file that is meant for some place.
pub(crate) struct Destination {
    /// The place itself, unless it is remote.
    pub local: PathBuf,
    remote: Option<(PathBuf, Remote, TempDir)>,
}

impl Destination {
    pub fn of(path: &Path) -> Result<Destination> {
        let Some(remote) = Remote::at(path).map_err(at(path))? else {
            return Ok(Destination { local: path.into(), remote: None });
        };
        let folder = TempDir::new().map_err(|cause| Error::new(&std::env::temp_dir(), cause))?;
        let local = folder.path().join(path.file_name().unwrap_or_default());
        Ok(Destination { local, remote: Some((path.into(), remote, folder)) })
    }

    /// Call it once the local file is complete.
    pub fn deliver(self) -> Result<()> {
        let Some((path, remote, _folder)) = self.remote else { return Ok(()) };
        remote.upload(&File::open(&self.local).map_err(|cause| Error::new(&self.local, cause))?).map_err(at(&path))
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let Some(remote) = Remote::at(path).map_err(at(path))? else {
        return fs::read(path).map_err(|cause| Error::new(path, cause));
    };
    let mut bytes = Vec::new();
    remote.download(&mut bytes).map(|()| bytes).map_err(at(path))
}

/// When it was changed, and its length.
pub(crate) fn stamp(path: &Path) -> Result<(SystemTime, u64)> {
    match Remote::at(path).map_err(at(path))? {
        Some(remote) => remote.stamp().map_err(at(path)),
        None => {
            path.metadata().and_then(|own| Ok((own.modified()?, own.len()))).map_err(|cause| Error::new(path, cause))
        }
    }
}

/// Refuses an output that is also an input, or another output, however each is spelt.
pub fn check_outputs(
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    outputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> std::result::Result<(), String> {
    let mut taken: Vec<_> = inputs.into_iter().map(|path| resolved(path.as_ref())).collect();
    for output in outputs {
        let output = output.as_ref();
        if taken.contains(&resolved(output)) {
            return Err(format!("{} is named twice, and would be overwritten", output.display()));
        }
        taken.push(resolved(output));
    }
    Ok(())
}

/// A file that is yet to be written is known by its folder.
fn resolved(path: &Path) -> PathBuf {
    let by_folder = || Some(Path::new(".").join(path).parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(by_folder).unwrap_or_else(|| path.into())
}

fn at(path: &Path) -> impl Fn(StoreError) -> Error {
    |error| match error {
        StoreError::Remote { cause, .. } => Error::new(path, cause),
        other => Error::new(path, other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_yet_to_be_written_is_known_by_any_spelling() {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("inner")).unwrap();
        let check = |other: &str| check_outputs([folder.path().join("a.csv")], [folder.path().join(other)]);
        assert!(check("inner/../a.csv").is_err() && check("inner/a.csv").is_ok());
        assert!(check_outputs(["new.csv"], ["src/../new.csv"]).is_err());
    }
}
