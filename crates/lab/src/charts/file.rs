//! The file that a page goes into.

use std::io::Write;
use std::path::{Path, PathBuf};

use masthead_tables::{Error, Result, draft_beside};
use tempfile::NamedTempFile;

use super::Page;

/// Made before the work, so that a bad path is refused at once. The file appears only with [`PageFile::write`].
pub(crate) struct PageFile {
    path: PathBuf,
    draft: NamedTempFile,
}

impl PageFile {
    pub fn create(path: &Path) -> Result<PageFile> {
        // This also keeps a slip of the hand from overwriting a table.
        if !path.extension().is_some_and(|end| end.eq_ignore_ascii_case("html") || end.eq_ignore_ascii_case("htm")) {
            return Err(Error::new(path, "a report is a web page, so its name must end in .html"));
        }
        Ok(PageFile { path: path.into(), draft: draft_beside(path)? })
    }

    pub fn write(mut self, page: &Page) -> Result<()> {
        self.draft.write_all(page.to_html().as_bytes()).map_err(|cause| Error::new(&self.path, cause))?;
        self.draft.persist(&self.path).map(drop).map_err(|cause| Error::new(&self.path, cause))
    }
}
