//! A file or directory that exists, with every symbolic link on the way to it followed.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::{Entry, FileError, Files};

/// As on Linux.
const MAX_LINKS: usize = 40;

#[derive(Clone, Debug)]
pub struct Location {
    files: Arc<dyn Files>,
    path: PathBuf,
    is_dir: bool,
}

impl Location {
    pub(super) fn new(files: Arc<dyn Files>, path: PathBuf, is_dir: bool) -> Self {
        Self {
            files,
            path,
            is_dir,
        }
    }

    /// The top directory of a tree.
    pub fn root(files: Arc<dyn Files>) -> Self {
        Self::new(files, "/".into(), true)
    }

    pub fn files(&self) -> &dyn Files {
        &*self.files
    }

    /// The absolute path within its tree.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_dir(&self) -> bool {
        self.is_dir
    }

    /// The last part of the path.
    pub fn name(&self) -> &str {
        let mut parts = self
            .path
            .as_os_str()
            .as_encoded_bytes()
            .rsplit(|it| *it == b'/');
        str::from_utf8(parts.next().unwrap_or_default()).unwrap_or_default()
    }

    /// The directory above, unless this is the top of its tree.
    pub fn parent(&self) -> Option<Self> {
        let parent = self.path.parent()?.to_owned();
        Some(Self::new(self.files.clone(), parent, true))
    }

    /// Whether `other` is this or lies below it.
    pub fn contains(&self, other: &Self) -> bool {
        self.same_tree(other) && below(&self.path, &other.path).is_some()
    }

    /// The way from this directory to `other`, if they are in one tree.
    pub fn path_to(&self, other: &Self) -> Option<String> {
        self.same_tree(other)
            .then(|| relative(&self.path, &other.path))
    }

    /// Finds `path` from this directory. Neither `..` nor a link can leave a snapshot.
    pub fn join(&self, path: &str) -> Result<Self, FileError> {
        let mut found = self.with_room_for(path);
        found.follow(Path::new(path), &mut 0)?;
        Ok(found)
    }

    /// As [`Self::join`], for one name that is likely to be absent and needs no message then.
    pub(crate) fn find(&self, name: &str) -> Option<Self> {
        let mut found = self.with_room_for(name);
        found.path.push(name);
        match self.files.entry(&found.path).ok()? {
            Entry::Link(_) => return self.join(name).ok(),
            entry => found.is_dir = entry == Entry::Directory,
        }
        Some(found)
    }

    fn with_room_for(&self, more: &str) -> Self {
        let mut path = PathBuf::with_capacity(self.path.as_os_str().len() + 1 + more.len());
        path.as_mut_os_string().push(&self.path);
        Self::new(self.files.clone(), path, self.is_dir)
    }

    pub fn read(&self) -> Result<Vec<u8>, FileError> {
        let bytes = self.files.read(&self.path);
        bytes.map_err(|error| FileError::from_io(self.to_string(), error))
    }

    /// The names in this directory, sorted.
    pub fn list(&self) -> Result<Vec<String>, FileError> {
        let names = self.files.list(&self.path);
        names.map_err(|error| FileError::from_io(self.to_string(), error))
    }

    pub(super) fn same_tree(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.files, &other.files) || self.files.is_disk() && other.files.is_disk()
    }

    fn follow(&mut self, path: &Path, links: &mut usize) -> Result<(), FileError> {
        let mut parts = path.components();
        while let Some(part) = parts.next() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if self.path.pop() => self.is_dir = true,
                Component::RootDir | Component::Prefix(_) if self.files.is_disk() => {
                    self.path.push(part);
                    self.is_dir = true;
                }
                Component::Normal(name) => {
                    self.path.push(name);
                    let entry = self.files.entry(&self.path).map_err(|error| {
                        let whole: PathBuf = self.path.components().chain(parts.clone()).collect();
                        FileError::from_io(self.files.display(&whole), error)
                    })?;
                    self.is_dir = entry != Entry::File;
                    if let Entry::Link(target) = entry {
                        *links += 1;
                        if *links > MAX_LINKS {
                            return Err(FileError::LinkLoop(self.to_string()));
                        }
                        self.path.pop();
                        self.follow(&target, links)?;
                    }
                }
                _ => return Err(FileError::Outside(path.display().to_string())),
            }
        }
        Ok(())
    }
}

/// What follows `dir` in `path`, if it is or lies below that. Neither has a `.` or a spare slash, so
/// their bytes tell, and far sooner than their components.
pub(super) fn below<'a>(dir: &Path, path: &'a Path) -> Option<&'a [u8]> {
    let dir = dir.as_os_str().as_encoded_bytes();
    match path.as_os_str().as_encoded_bytes().strip_prefix(dir)? {
        [b'/', rest @ ..] => Some(rest),
        rest => (rest.is_empty() || dir.ends_with(b"/")).then_some(rest),
    }
}

pub(super) fn relative(from: &Path, to: &Path) -> String {
    if let Some(rest @ [_, ..]) = below(from, to) {
        return String::from_utf8_lossy(rest).into_owned();
    }
    let pairs = from.components().zip(to.components());
    let shared = pairs.take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(to.components().skip(shared)).collect();
    match way.to_string_lossy() {
        text if text.is_empty() => ".".to_owned(),
        text => text.into_owned(),
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.files.display(&self.path))
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.same_tree(other) && self.path.as_os_str() == other.path.as_os_str()
    }
}

impl Eq for Location {}

impl Hash for Location {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.path.as_os_str().hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::super::Memory;
    use super::*;

    fn snapshot() -> Location {
        let mut files = Memory::new("git/");
        files.add_file("base/a.yaml", *b"a").unwrap();
        files.add_link("prod/shared", "../base").unwrap();
        files.add_link("prod/up", "../../etc").unwrap();
        files.add_link("prod/absolute", "/base").unwrap();
        files.add_link("prod/loop", "loop").unwrap();
        files.into_root()
    }

    #[test]
    fn links_are_followed_inside_a_snapshot() {
        let file = snapshot().join("./prod/shared/a.yaml").unwrap();
        assert_eq!(file.to_string(), "git/base/a.yaml");
        assert_eq!(file.read().unwrap(), b"a");
        assert!(!file.is_dir());
    }

    #[test]
    fn nothing_leads_out_of_a_snapshot() {
        for path in ["..", "base/../..", "/base", "prod/up", "prod/absolute"] {
            let found = snapshot().join(path);
            assert!(matches!(found, Err(FileError::Outside(_))), "{path}");
        }
        assert!(Memory::new("").add_file("a/../../b", *b"").is_err());
    }

    #[test]
    fn a_directory_does_not_contain_one_whose_name_only_starts_like_its_own() {
        let mut files = Memory::new("");
        files.add_file("app/a", *b"").unwrap();
        files.add_file("app2/a", *b"").unwrap();
        let top = files.into_root();
        let [app, inside, beside] = ["app/", "app/a", "app2/a"].map(|it| top.join(it).unwrap());
        assert!(top.contains(&app) && app.contains(&app) && app.contains(&inside));
        assert!(!app.contains(&beside) && !app.contains(&top));
        let ways = [&app, &inside, &beside].map(|it| app.path_to(it).unwrap());
        assert_eq!(ways, [".", "a", "../app2/a"]);
    }

    #[test]
    fn a_loop_and_a_missing_file_are_named() {
        let message = |path| snapshot().join(path).unwrap_err().to_string();
        assert_eq!(
            message("prod/loop"),
            "git/prod/loop is a loop of symbolic links"
        );
        assert_eq!(message("dev/a.yaml"), "git/dev/a.yaml does not exist");
    }
}
