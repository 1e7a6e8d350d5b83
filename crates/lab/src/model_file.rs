//! The files that hold segmentations and trained models.

use std::io::Write;
use std::path::Path;

use masthead_store::Error as StoreError;
use masthead_store::envelope::Format;
use masthead_tables::{Error, Result, draft_beside};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::place::{self, Destination};

/// `what` names the contents for a message, as in "a segmentation".
pub fn load<T: DeserializeOwned>(path: &Path, format: &Format, what: &str) -> Result<T> {
    decode(&place::read(path)?, path, format, what)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8], path: &Path, format: &Format, what: &str) -> Result<T> {
    format.unwrap(bytes, path.into()).map_err(|cause| match cause {
        StoreError::NewerFormat { version, .. } => {
            Error::new(path, format_args!("format version {version} needs a newer Masthead"))
        }
        _ => Error::new(path, format_args!("this is not {what}, or it is damaged")),
    })
}

/// The file appears whole or not at all.
pub fn save(model: &impl Serialize, path: &Path, format: &Format) -> Result<()> {
    let writer = ModelWriter::create(path)?;
    writer.write(format, model).and_then(|()| writer.finish())
}

/// Made before the fit, so that a bad path is refused at once. The file appears only with [`ModelWriter::finish`].
pub(crate) struct ModelWriter<'p> {
    path: &'p Path,
    draft: NamedTempFile,
    destination: Destination,
}

impl ModelWriter<'_> {
    pub fn create(path: &Path) -> Result<ModelWriter<'_>> {
        let destination = Destination::of(path)?;
        Ok(ModelWriter { path, draft: draft_beside(&destination.local)?, destination })
    }

    pub fn write(&self, format: &Format, model: &impl Serialize) -> Result<()> {
        let mut file = self.draft.as_file();
        let written = file.write_all(&format.wrap(model)).and_then(|()| file.sync_all());
        written.map_err(|cause| Error::new(self.path, cause))
    }

    pub fn finish(self) -> Result<()> {
        self.draft.persist(&self.destination.local).map_err(|cause| Error::new(self.path, cause))?;
        self.destination.deliver()
    }
}
