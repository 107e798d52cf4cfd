//! The machine's own files, for the command line.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::location::{below, relative};
use super::{Entry, FileError, Files, Location, MAX_FILE_BYTES};

#[derive(Debug)]
pub struct Disk {
    working_directory: PathBuf,
    /// Whether the user typed a relative path, and so expects `../base` rather than `/home/...`.
    typed_relative: bool,
}

thread_local! {
    /// The regular file that was last looked up, and its size. It is nearly always the next to be read.
    static LAST_FILE: RefCell<(OsString, u64)> = RefCell::default();
}

impl Disk {
    /// Finds a path that the user typed. Reports show its files relative to the working directory.
    pub fn open(path: &Path) -> Result<Location, FileError> {
        let failed = |error| FileError::from_io(path.display().to_string(), error);
        let disk = Disk {
            working_directory: std::env::current_dir().map_err(failed)?,
            typed_relative: path.is_relative(),
        };
        let is_dir = fs::metadata(path).map_err(failed)?.is_dir();
        // A pipe, such as `/dev/stdin`, can be read but has no real path.
        let as_typed = |_| disk.working_directory.join(path).components().collect();
        let real = fs::canonicalize(path).unwrap_or_else(as_typed);
        Ok(Location::new(Arc::new(disk), real, is_dir))
    }
}

impl Files for Disk {
    fn entry(&self, path: &Path) -> io::Result<Entry> {
        let metadata = fs::symlink_metadata(path)?;
        let kind = metadata.file_type();
        LAST_FILE.with_borrow_mut(|(last, size)| {
            if kind.is_file() && metadata.len() <= MAX_FILE_BYTES {
                path.as_os_str().clone_into(last);
                *size = metadata.len();
            }
        });
        Ok(if kind.is_symlink() {
            Entry::Link(fs::read_link(path)?)
        } else if kind.is_dir() {
            Entry::Directory
        } else {
            Entry::File
        })
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut file = fs::File::open(path)?;
        let known =
            LAST_FILE.with_borrow(|(last, size)| (last == path.as_os_str()).then_some(*size));
        let size = known.map_or_else(|| file.metadata().map(|it| it.len()), Ok)?;
        if size > MAX_FILE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut bytes = vec![0; size as usize + 1];
        let count = file.read(&mut bytes)?;
        bytes.truncate(count);
        // Just its size, where there was room for more, is all of it. A pipe has no size.
        if count as u64 != size {
            file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        }
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(bytes)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let mut names = fs::read_dir(path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect::<io::Result<Vec<_>>>()?;
        names.sort_unstable();
        Ok(names)
    }

    fn display(&self, path: &Path) -> String {
        if self.typed_relative || below(&self.working_directory, path).is_some() {
            relative(&self.working_directory, path)
        } else {
            path.to_string_lossy().into_owned()
        }
    }

    fn is_secret(&self) -> bool {
        false
    }

    fn is_disk(&self) -> bool {
        true
    }
}
