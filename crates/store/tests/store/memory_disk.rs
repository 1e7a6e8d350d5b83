//! A disk in memory that keeps only what POSIX promises: synced bytes, under synced names.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use masthead_store::disk::{Access, Disk, File};
use parking_lot::{Mutex, MutexGuard};
use rand::{Rng, RngExt};

/// A power cut keeps or loses each of these on its own. Real ones are larger, and so tear less often.
const SECTOR: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct MemoryDisk(Arc<Mutex<Platter>>);

#[derive(Clone, Debug, Default)]
pub struct Platter {
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
    files: Vec<Contents>,
    /// After this many more changes, everything fails.
    pub changes_left: Option<usize>,
    /// Files cannot grow.
    pub full: bool,
    /// Writes seem to work, and the sync that follows fails.
    pub syncs_fail: bool,
}

#[derive(Clone, Debug, Default)]
struct Contents {
    bytes: Vec<u8>,
    synced: Vec<u8>,
}

impl MemoryDisk {
    pub fn platter(&self) -> MutexGuard<'_, Platter> {
        self.0.lock()
    }

    /// What a restart finds after the process is killed.
    pub fn after_kill(&self) -> MemoryDisk {
        MemoryDisk(Arc::new(Mutex::new(Platter { changes_left: None, ..self.platter().clone() })))
    }

    /// What a restart finds after a power cut, in which each unsynced sector survives with the chance `survival`.
    pub fn after_power_cut(&self, survival: f64, rng: &mut impl Rng) -> MemoryDisk {
        let platter = self.platter();
        let names = if rng.random_bool(survival) { &platter.names } else { &platter.synced_names };
        let disk = MemoryDisk::default();
        for (name, &file) in names {
            let Contents { bytes, synced } = &platter.files[file];
            let mut left = synced.clone();
            if survival > 0.0 && bytes != synced {
                let sizes = [synced.len(), bytes.len(), rng.random_range(synced.len().min(bytes.len())..=bytes.len())];
                left.resize(sizes[rng.random_range(0..3)], 0);
                for (sector, written) in
                    left.chunks_mut(SECTOR).zip(bytes.chunks(SECTOR)).filter(|_| rng.random_bool(survival))
                {
                    let length = sector.len().min(written.len());
                    sector[..length].copy_from_slice(&written[..length]);
                }
            }
            (&disk as &dyn Disk).write(name, &left).unwrap();
        }
        disk
    }

    pub fn files(&self, prefix: &str) -> Vec<(String, usize)> {
        let platter = self.platter();
        let named = platter.names.iter().filter(|(name, _)| name.starts_with(prefix));
        named.map(|(name, &file)| (name.clone(), platter.files[file].bytes.len())).collect()
    }

    pub fn tamper(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut platter = self.platter();
        let file = platter.names[name];
        change(&mut platter.files[file].bytes);
    }

    fn changing(&self) -> io::Result<MutexGuard<'_, Platter>> {
        let mut platter = self.platter();
        if let Some(left) = &mut platter.changes_left {
            *left = left.checked_sub(1).ok_or_else(|| io::Error::other("the power is off"))?;
        }
        Ok(platter)
    }
}

impl Disk for MemoryDisk {
    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }

    fn names(&self) -> io::Result<Vec<String>> {
        Ok(self.platter().names.keys().cloned().collect())
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn File>> {
        if access == Access::Create {
            let platter = &mut *self.changing()?;
            platter.names.insert(name.into(), platter.files.len());
            platter.files.push(Contents::default());
        }
        let file = *self.platter().names.get(name).ok_or(io::ErrorKind::NotFound)?;
        Ok(Box::new(Handle { disk: self.clone(), file }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut platter = self.changing()?;
        let file = platter.names.remove(from).ok_or(io::ErrorKind::NotFound)?;
        platter.names.insert(to.into(), file);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        Ok(self.changing()?.names.remove(name).map(drop).ok_or(io::ErrorKind::NotFound)?)
    }

    fn sync_names(&self) -> io::Result<()> {
        let platter = &mut *self.changing()?;
        platter.synced_names = platter.names.clone();
        Ok(())
    }
}

#[derive(Debug)]
struct Handle {
    disk: MemoryDisk,
    file: usize,
}

impl File for Handle {
    fn size(&self) -> io::Result<u64> {
        Ok(self.disk.platter().files[self.file].bytes.len() as u64)
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        let (platter, span) = (self.disk.platter(), offset as usize..offset as usize + into.len());
        into.copy_from_slice(platter.files[self.file].bytes.get(span).ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let platter = &mut *self.disk.changing()?;
        let (contents, offset) = (&mut platter.files[self.file].bytes, offset as usize);
        // A full disk takes the part of a write that fits in the last block.
        let refused = platter.full && offset + bytes.len() > contents.len();
        let bytes = if refused { &bytes[..bytes.len() / 2] } else { bytes };
        contents.resize(contents.len().max(offset + bytes.len()), 0);
        contents[offset..offset + bytes.len()].copy_from_slice(bytes);
        if refused { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn resize(&self, size: u64) -> io::Result<()> {
        self.disk.changing()?.files[self.file].bytes.resize(size as usize, 0);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let platter = &mut *self.disk.changing()?;
        if platter.syncs_fail {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let Contents { bytes, synced } = &mut platter.files[self.file];
        synced.clone_from(bytes);
        Ok(())
    }
}
