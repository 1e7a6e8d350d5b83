//! Copies of a data folder, in another folder or in S3-compatible storage.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use serde::Serialize;

use crate::disk::{Disk, Folder};
use crate::{Error, Remote, Secrets, cluster, random, secrets};

/// Tells a folder from any other, even from its copies, whose journals go on differently. It is not restored.
const ORIGIN: &str = "backup-origin";

#[derive(Debug, Default, Serialize)]
pub struct Copied {
    pub files: usize,
    pub bytes: u64,
}

/// Brings the backup up to date with the folder, which a server may be using. One that was whole stays so at every step.
pub fn back_up(data: &Path, to: &Path) -> Result<Copied, Error> {
    let disk: &dyn Disk = &Folder::visit(data);
    if !Secrets::are_in(disk) {
        return Err(Error::NoJournal(data.into()));
    }
    if Remote::at(to)?.is_none() {
        // Its files get the usual permissions, and one has the secrets.
        fs::create_dir_all(to).and_then(|()| fs::set_permissions(to, Permissions::from_mode(0o700))).map_err(at(to))?;
    }
    let (backup, mut copied) = (Remote::or_folder(to)?, Copied::default());
    let before = backup.list()?;
    claim(disk, &backup, before.iter().any(|(name, _)| is_kept(name)), to)?;

    // The checkpoints are opened first and copied last, so that the journal in the backup always reaches them.
    let open = |name: String| File::open(disk.path(&name)).map(|file| (name, file));
    let checkpoints = kept_names(disk, |name| name.starts_with("checkpoint-"))?.into_iter().map(open);
    let checkpoints: Vec<_> = checkpoints.collect();
    let rest = kept_names(disk, |name| !name.starts_with("checkpoint-"))?.into_iter().map(open);
    let mut names = Vec::new();
    for opened in rest.chain(checkpoints) {
        let (name, file) = match opened {
            // Retention has just taken it.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
            opened => opened.map_err(at(data))?,
        };
        let own = file.metadata().and_then(|own| Ok((own.modified()?, own.len()))).map_err(disk.at(&name))?;
        if !before.iter().any(|(other, (changed, size))| *other == name && *size == own.1 && *changed >= own.0) {
            backup.join(&name).upload(&file)?;
            copied = Copied { files: copied.files + 1, bytes: copied.bytes + own.1 };
        }
        names.push(name);
    }
    let mut gone: Vec<_> =
        before.iter().map(|(name, _)| name).filter(|name| is_kept(name) && !names.contains(name)).collect();
    gone.sort();
    gone.into_iter().try_for_each(|name| backup.join(name).remove())?;
    Ok(copied)
}

/// Fills a folder that is empty or not there. It can be served only once this has succeeded.
pub fn restore(from: &Path, data: &Path) -> Result<Copied, Error> {
    let (backup, mut copied) = (Remote::or_folder(from)?, Copied::default());
    let mut files = backup.list()?;
    files.retain(|(name, _)| is_kept(name));
    // A server refuses a journal without its secrets, and their name sorts last.
    files.sort();
    if files.last().is_none_or(|(name, _)| name != secrets::NAME) {
        return Err(refusal(from, "there is no backup here"));
    }
    let disk: &dyn Disk = &Folder::claim(data)?;
    if !disk.names().map_err(disk.at(""))?.is_empty() {
        return Err(refusal(data, "the folder is not empty"));
    }
    for (name, (_, size)) in files {
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(disk.path(&name))
            .map_err(disk.at(&name))?;
        backup.join(&name).download(&mut file).inspect_err(|_| drop(fs::remove_dir_all(data)))?;
        file.sync_all().map_err(disk.at(&name))?;
        copied = Copied { files: copied.files + 1, bytes: copied.bytes + size };
    }
    disk.sync_names().map(|()| copied).map_err(disk.at(""))
}

/// Refuses to mix two folders' files in one backup.
fn claim(disk: &dyn Disk, backup: &Remote, is_in_use: bool, to: &Path) -> Result<(), Error> {
    if disk.read(ORIGIN).is_err_and(|error| error.is_not_found()) {
        disk.write(ORIGIN, &random::<16>())?;
    }
    if !is_in_use {
        return backup.join(ORIGIN).upload(&File::open(disk.path(ORIGIN)).map_err(disk.at(ORIGIN))?);
    }
    let mut origin = Vec::new();
    backup.join(ORIGIN).download(&mut origin)?;
    if origin == disk.read(ORIGIN)? {
        Ok(())
    } else {
        Err(refusal(to, "this is the backup of another folder; give each its own"))
    }
}

/// The ledger is rebuilt from the journal, and the admin key is the operator's to keep.
fn is_kept(name: &str) -> bool {
    [secrets::NAME, cluster::MEMBERSHIP].contains(&name)
        || name.starts_with("journal-")
        || name.starts_with("checkpoint-")
}

fn kept_names(disk: &dyn Disk, pick: impl Fn(&str) -> bool) -> Result<Vec<String>, Error> {
    let mut names = disk.names().map_err(disk.at(""))?;
    names.retain(|name| is_kept(name) && pick(name));
    names.sort();
    Ok(names)
}

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    |cause| Error::Io { path: path.into(), cause }
}

fn refusal(path: &Path, cause: &str) -> Error {
    Error::Remote { url: path.display().to_string(), cause: cause.into() }
}
