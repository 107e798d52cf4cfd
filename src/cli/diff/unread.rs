//! The changed manifests that `diff --since` can't show, because nothing in the repository deploys
//! them. An Overlay that is kept elsewhere may.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use lamina_engine::doc::few;
use lamina_engine::render::Outcome;

use crate::cli::check::roots::{self, Found};
use crate::cli::since::{Side, Since};
use crate::cluster::lock;

/// The directories and files of the checkout that renders have read, as reports name them.
#[derive(Default)]
pub struct Read(Mutex<HashSet<String>>);

impl Read {
    pub fn add(&self, outcome: &Outcome) {
        let all = outcome.directories.iter().chain(&outcome.files);
        let names = Vec::from_iter(all.map(ToString::to_string));
        lock(&self.0).extend(names);
    }

    /// A generator or chart reads files unseen, so all within a directory that was read count as read.
    pub fn note(self, since: &Since, [then, now]: [&Found; 2]) -> Option<String> {
        let sides = [&Side::Now, &since.side];
        let real = |path: &Path| sides.iter().find_map(|side| side.real(path));
        let roots = then.roots.iter().chain(&now.roots).map(PathBuf::as_path);
        let names = lock(&self.0);
        let read = HashSet::<_>::from_iter(roots.chain(names.iter().map(Path::new)).flat_map(real));

        let is_new = |it: &&PathBuf| since.side.open(it).is_err();
        let changed = (now.manifests.iter().filter(is_new)).chain(&then.manifests);
        // Git also lists a file that was only touched.
        let content = |file, side: &Side| side.open(file).and_then(|it| it.read()).ok();
        let unread = BTreeSet::from_iter(changed.filter(|file| {
            real(file).is_some_and(|it| !it.ancestors().any(|it| read.contains(it)))
                && content(file, sides[0]) != content(file, sides[1])
                && sides.iter().any(|side| roots::has_objects(file, side))
        }));
        let names = unread.iter().map(|it| roots::plain(it));
        let names = few(names.map(|it| it.display().to_string()), ", ");
        (!unread.is_empty()).then(|| {
            format!("changes to {names} are not shown, since no kustomization or Overlay here deploys them")
        })
    }
}
