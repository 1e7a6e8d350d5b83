//! Tables as users hand them over, read and written through the public interface.

mod foreign;
mod items;
mod leaks;
mod messy;
mod parquet;
mod round_trip;
mod users;

use std::path::{Path, PathBuf};

use masthead_tables::{Impression, ImpressionReader, ReadOptions, Result};
use tempfile::TempDir;

/// A folder for one test's files.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }
}

fn collect<T: Send>(path: &Path, options: &ReadOptions, keep: impl Fn(&Impression<'_>) -> T + Sync) -> Result<Vec<T>> {
    let mut all = Vec::new();
    let reader = ImpressionReader::open(path, options)?.with_features()?;
    reader.fold(&|_, _| {}, Vec::new, |rows, row| rows.push(keep(row)), |rows| all.extend(rows))?;
    Ok(all)
}

/// Every value of every row, in a form that compares well.
fn rows(path: &Path) -> Vec<String> {
    collect(path, &ReadOptions::default(), |row| format!("{row:?}")).unwrap()
}

fn refusal(content: impl AsRef<[u8]>) -> String {
    let folder = Folder::new();
    let error = collect(&folder.file("log.csv", content), &ReadOptions::default(), |_| ()).unwrap_err();
    error.to_string().replace(&folder.path("").display().to_string(), "")
}
