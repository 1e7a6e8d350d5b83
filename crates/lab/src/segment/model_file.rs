//! The file that holds a segmentation.

use std::fs;
use std::io::Write;
use std::path::Path;

use masthead_engine::segmentation::Segmentation;
use masthead_store::Error as StoreError;
use masthead_store::envelope::Format;
use masthead_tables::{Error, Result, draft_beside};
use tempfile::NamedTempFile;

const FORMAT: Format = Format { magic: *b"MASTSGMT", version: 1 };

pub fn load(path: &Path) -> Result<Segmentation> {
    let bytes = fs::read(path).map_err(|cause| Error::new(path, cause))?;
    FORMAT.unwrap(&bytes, path.into()).map_err(|cause| match cause {
        StoreError::NewerFormat { version, .. } => {
            Error::new(path, format_args!("format version {version} needs a newer Masthead"))
        }
        _ => Error::new(path, "this is not a segmentation, or it is damaged"),
    })
}

/// Made before the fit, so that a bad path is refused at once. The file appears only with [`ModelWriter::finish`].
pub(super) struct ModelWriter<'p> {
    path: &'p Path,
    draft: NamedTempFile,
}

impl ModelWriter<'_> {
    pub fn create(path: &Path) -> Result<ModelWriter<'_>> {
        Ok(ModelWriter { path, draft: draft_beside(path)? })
    }

    pub fn write(&self, segmentation: &Segmentation) -> Result<()> {
        let mut file = self.draft.as_file();
        let written = file.write_all(&FORMAT.wrap(segmentation)).and_then(|()| file.sync_all());
        written.map_err(|cause| Error::new(self.path, cause))
    }

    pub fn finish(self) -> Result<()> {
        self.draft.persist(self.path).map(drop).map_err(|cause| Error::new(self.path, cause))
    }
}
