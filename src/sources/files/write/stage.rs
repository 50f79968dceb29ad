//! The next version of a table's folder. It is built under a hidden name beside the folder, and
//! then takes its place in one step.

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::sources::files::Fault;
use crate::types::{Error, Result, error};

pub struct Stage {
    target: PathBuf,
    /// Removed when it is dropped: with the unfinished version, or else with the old one.
    folder: TempDir,
}

/// Whether an old file or folder stays, by its path within the table's.
type Keeps<'a> = &'a dyn Fn(&Path) -> bool;

impl Stage {
    pub fn beside(target: &Path) -> Result<Stage> {
        let make = || {
            // Through a link, it is the folder at its end that is replaced.
            let target = fs::canonicalize(target).unwrap_or_else(|_| target.into());
            let parent = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
            fs::create_dir_all(parent)?;
            let folder = tempfile::Builder::new().prefix(".wholestage-").tempdir_in(parent)?;
            io::Result::Ok(Stage { target, folder })
        };
        make().map_err(|cause| failed(target, cause))
    }

    pub fn add(&self, name: &str, fill: impl FnOnce(&mut File) -> Result<(), Fault>) -> Result<()> {
        let path = self.folder.path().join(name);
        let write = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = File::create_new(&path)?;
            fill(&mut file)?;
            Ok::<_, Fault>(file.sync_all()?)
        };
        write().map_err(|cause| failed(&self.target, cause))
    }

    /// Becomes a folder that is missing or empty.
    pub fn publish_new(self) -> Result<()> {
        fs::rename(self.folder.path(), &self.target).map_err(|cause| match cause.kind() {
            io::ErrorKind::DirectoryNotEmpty => {
                error!(LOCATION_ALREADY_EXISTS, "{} is not empty.", self.target.display())
            }
            _ => failed(&self.target, cause),
        })
    }

    pub fn publish(self, keeps: Keeps) -> Result<()> {
        let publish = || {
            // Writers take turns, or one would miss the files that another has just added.
            let parent = File::open(self.target.join(".."))?;
            parent.lock()?;
            self.carry_over(Path::new(""), keeps)?;
            fs::set_permissions(self.folder.path(), fs::metadata(&self.target)?.permissions())?;
            exchange(self.folder.path(), &self.target)?;
            parent.sync_all()
        };
        publish().map_err(|cause| failed(&self.target, cause))
    }

    /// Links the old files that stay into the new version, so that none is copied.
    fn carry_over(&self, within: &Path, keeps: Keeps) -> io::Result<()> {
        fs::create_dir_all(self.folder.path().join(within))?;
        for entry in fs::read_dir(self.target.join(within))? {
            let entry = entry?;
            let path = within.join(entry.file_name());
            match entry.file_type()?.is_dir() {
                _ if !keeps(&path) => {}
                true => self.carry_over(&path, keeps)?,
                false => fs::hard_link(entry.path(), self.folder.path().join(path))?,
            }
        }
        Ok(())
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn exchange(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn failed(folder: &Path, cause: impl Display) -> Error {
    error!(TASK_WRITE_FAILED, "Cannot write to {}: {cause}.", folder.display())
}
