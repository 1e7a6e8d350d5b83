//! The few file operations that the store needs, so that tests can cut the power between any two of them.

use std::fmt::Debug;
use std::fs::{self, DirBuilder, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::Error;

/// A data folder. Names are relative to it. A name that was made, moved or removed is durable after `sync_names`.
pub trait Disk: Debug + Send + Sync {
    /// For messages.
    fn path(&self, name: &str) -> PathBuf;
    fn names(&self) -> io::Result<Vec<String>>;
    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn File>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync_names(&self) -> io::Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Read,
    Write,
    /// Starts from an empty file, whether or not there was one.
    Create,
}

/// Until `sync` returns, a power cut may undo any part of a write or a change of size.
pub trait File: Debug + Send + Sync {
    fn size(&self) -> io::Result<u64>;
    fn read(&self, offset: u64, into: &mut [u8]) -> io::Result<()>;
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn resize(&self, size: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

impl dyn Disk + '_ {
    /// For `map_err`: names the file in an error.
    pub(crate) fn at(&self, name: &str) -> impl Fn(io::Error) -> Error + use<> {
        let path = self.path(name);
        move |cause| Error::Io { path: path.clone(), cause }
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>, Error> {
        self.open(name, Access::Read).and_then(|file| file.read_start(file.size()?)).map_err(self.at(name))
    }

    /// Writes a whole file durably. After a crash it is either all there or not there.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        self.make(name, |file| file.write(0, bytes).and_then(|()| file.sync()))
    }

    /// Has `fill` write and sync a draft, and only then gives it its name.
    pub(crate) fn make(&self, name: &str, fill: impl FnOnce(Box<dyn File>) -> io::Result<()>) -> Result<(), Error> {
        // One draft for each kind of file, so that those left by crashes do not pile up.
        let draft = format!("{}.draft", name.split('-').next().unwrap_or(name));
        let made = self.open(&draft, Access::Create).and_then(fill).and_then(|()| self.rename(&draft, name));
        if made.is_err() {
            // Frees space if it can; the error that matters is the first.
            self.remove(&draft).ok();
        }
        made.and_then(|()| self.sync_names()).map_err(self.at(name))
    }

    /// The numbers of the files named `kind-NUMBER`, in order.
    pub(crate) fn numbered(&self, kind: &str) -> Result<Vec<u64>, Error> {
        let names = self.names().map_err(self.at(""))?;
        let mut numbers: Vec<u64> =
            names.iter().filter_map(|name| name.strip_prefix(kind)?.strip_prefix('-')?.parse().ok()).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }
}

pub(crate) fn numbered_name(kind: &str, number: u64) -> String {
    format!("{kind}-{number:020}")
}

impl dyn File + '_ {
    pub(crate) fn read_start(&self, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.read(0, &mut bytes).map(|()| bytes)
    }
}

/// A real folder. What it creates is private to its owner.
#[derive(Debug)]
pub struct Folder {
    root: PathBuf,
    _lock: Option<fs::File>,
}

impl Folder {
    /// Makes the folder if need be, and holds it against other writers until this is dropped or the process dies.
    pub fn claim(root: &Path) -> Result<Folder, Error> {
        let failed = |cause| Error::Io { path: root.into(), cause };
        DirBuilder::new().recursive(true).mode(0o700).create(root).map_err(failed)?;
        let lock = fs::File::open(root).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => Ok(Folder { root: root.into(), _lock: Some(lock) }),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(root.into())),
            Err(TryLockError::Error(cause)) => Err(failed(cause)),
        }
    }

    /// For reading, also while a server writes.
    pub fn visit(root: &Path) -> Folder {
        Folder { root: root.into(), _lock: None }
    }
}

impl Disk for Folder {
    fn path(&self, name: &str) -> PathBuf {
        if name.is_empty() { self.root.clone() } else { self.root.join(name) }
    }

    fn names(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.root)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn File>> {
        let create = access == Access::Create;
        let mut options = OpenOptions::new();
        options.read(true).write(access != Access::Read).create(create).truncate(create).mode(0o600);
        Ok(Box::new(options.open(self.path(name))?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path(from), self.path(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path(name))
    }

    fn sync_names(&self) -> io::Result<()> {
        fs::File::open(&self.root)?.sync_all()
    }
}

impl File for fs::File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(into, offset)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn resize(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
