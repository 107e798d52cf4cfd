//! Renders all that a repository deploys: its trees, and its Overlays as they reach the cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use lamina_engine::doc::{Node, ObjectId};
use lamina_engine::render::Input;

use super::checkout::Checkouts;
use super::held::Held;
use super::host::{self, Rendered, Uses};
use crate::cli::input::{Renderer, render_through};
use crate::cli::{Failure, cores};

/// How far Overlays that render Overlays are followed.
const MAX_DEPTH: usize = 16;

/// A tree, or one Overlay.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Subject {
    /// The kustomization's directory or the Overlay file that led to it.
    pub root: PathBuf,
    pub overlay: Option<ObjectId>,
    /// The root is this and nothing else, and so is name enough.
    is_root: bool,
}

/// What the caller made of one render, or why there was none.
pub struct Visit<T> {
    pub subject: Subject,
    /// A tree that something else builds on. No environment is known to get it as it is.
    pub is_base: bool,
    pub result: Result<T, Failure>,
}

/// Renders the roots and the Overlays that they lead to, and keeps what `look` makes of each.
///
/// What a kustomization or an Overlay reads, it may patch. So an Overlay counts only in the form
/// that the outermost of them gives it, and a tree that an Overlay reads has no visit of its own.
/// That is not known beforehand: `look` also sees renders that are then dropped.
pub fn survey<T: Send>(
    roots: &BTreeSet<PathBuf>,
    renderer: &Renderer,
    checkouts: &Checkouts,
    look: impl Fn(&Subject, Rendered) -> T + Sync,
) -> Vec<Visit<T>> {
    let (mut visits, mut holders, mut included) = (Vec::new(), Vec::new(), HashSet::new());
    let file_names = HashSet::from_iter(roots.iter().filter_map(|it| it.file_name()?.to_str()));
    let side = &checkouts.side;
    let real = |path: &Path| side.real(path).unwrap_or_else(|| path.to_owned());
    let first_looks = cores::map(&Vec::from_iter(roots), |&root| {
        let location = side.open(root);
        let (mut held, mut uses) = (
            location.as_ref().ok().and_then(Held::in_file),
            Uses::default(),
        );
        if held.is_some() {
            return (root, None, held, uses);
        }
        let subject = Subject {
            root: root.clone(),
            overlay: None,
            is_root: true,
        };
        let render = |it| render_through(renderer, Input::Path(it), &renderer.options);
        let result = location
            .map_err(Failure::from)
            .and_then(render)
            .map(|mut outcome| {
                uses = Uses::of(&mut outcome, &file_names, side, |it| side.holds(it));
                held = Held::in_render(&outcome);
                look(&subject, Rendered::from(outcome))
            });
        let visit = Visit {
            subject,
            is_base: false,
            result,
        };
        (root, Some(visit), held, uses)
    });
    for (root, visit, held, uses) in first_looks {
        let own = real(root);
        included.extend(uses.paths.into_iter().filter(|it| *it != own));
        holders.extend(held.map(|held| (root, own, held)));
        visits.extend(visit);
    }
    let mut tour = Tour {
        renderer,
        checkouts,
        file_names,
        look: &look,
    };
    holders.retain(|(_, path, _)| !included.contains(path));
    let families = tour.outermost(&holders);

    let uses = || families.iter().flat_map(|family| &family.uses);
    let replaced =
        HashSet::<_>::from_iter(uses().filter(|it| it.is_merged).flat_map(|it| &it.paths));
    included.extend(uses().flat_map(|it| it.paths.iter().cloned()));
    visits.retain_mut(|visit| {
        let path = real(&visit.subject.root);
        visit.is_base = included.contains(&path);
        !replaced.contains(&path)
    });
    visits.extend(families.into_iter().flat_map(|family| family.visits));
    visits
}

struct Tour<'a, T> {
    renderer: &'a Renderer,
    checkouts: &'a Checkouts,
    /// Only a file of one of these names can be a root.
    file_names: HashSet<&'a str>,
    look: &'a dyn Fn(&Subject, Rendered) -> T,
}

/// The Overlays that one root leads to.
struct Family<T> {
    visits: Vec<Visit<T>>,
    uses: Vec<Uses>,
    /// An Overlay may render itself.
    seen: HashSet<(ObjectId, Option<Node>)>,
}

/// An Overlay that has been rendered, with the Overlays among its objects.
struct Member<T> {
    visit: Visit<T>,
    uses: Uses,
    children: Option<Held>,
}

impl<T> Family<T> {
    fn reads(&self) -> impl Iterator<Item = &PathBuf> {
        let merged = self.uses.iter().filter(|it| it.is_merged);
        merged.flat_map(|it| &it.paths)
    }

    fn is_new(&mut self, overlay: &Node) -> bool {
        let spec = overlay.get("spec").cloned();
        self.seen.insert((ObjectId::of(overlay), spec))
    }
}

impl<T> Tour<'_, T> {
    /// The family of each holder that no other family reads.
    fn outermost(&mut self, holders: &[(&PathBuf, PathBuf, Held)]) -> Vec<Family<T>> {
        let mut families = BTreeMap::<usize, Family<T>>::new();
        let numbers = HashMap::<_, _>::from_iter(holders.iter().map(|it| &it.1).zip(0..));
        let (mut readers, mut followed) = (vec![0usize; holders.len()], HashSet::new());
        let read_by = |family: &Family<T>| {
            BTreeSet::from_iter(family.reads().filter_map(|it| numbers.get(it).copied()))
        };
        let mut waiting = Vec::from_iter((0..holders.len()).rev());
        while let Some(number) = waiting.pop() {
            if readers[number] > 0 || !followed.insert(number) {
                continue;
            }
            let (root, path, held) = &holders[number];
            let family = self.family(root, path, held);
            for read in read_by(&family) {
                readers[read] += 1;
                // What only the dropped family read is on its own again.
                for freed in families.remove(&read).iter().flat_map(read_by) {
                    readers[freed] -= 1;
                    waiting.push(freed);
                }
            }
            families.insert(number, family);
        }
        families.into_values().collect()
    }

    fn family(&mut self, root: &Path, path: &PathBuf, held: &Held) -> Family<T> {
        let is_root =
            self.checkouts.side.open(root).is_ok_and(|it| !it.is_dir()) && held.overlays.len() == 1;
        let render = |overlay| (overlay, self.member(root, is_root, overlay, held));
        let mut members = Vec::from_iter(held.overlays.iter().map(render));
        // One that reads the very root is how the others reach the cluster.
        let is_entry = |it: &Member<T>| it.uses.is_merged && it.uses.paths.contains(path);
        if members.iter().any(|(_, it)| is_entry(it)) {
            members.retain(|(_, it)| is_entry(it));
        }
        let mut family = Family {
            visits: Vec::new(),
            uses: Vec::new(),
            seen: HashSet::new(),
        };
        for (overlay, _) in &members {
            family.is_new(overlay);
        }
        for (_, member) in members {
            self.descend(member, 1, &mut family);
        }
        family
    }

    /// `None` once the Overlays nest too deep, which ends the descent.
    fn descend(&mut self, member: Member<T>, depth: usize, family: &mut Family<T>) -> Option<()> {
        let Member {
            mut visit,
            uses,
            children,
        } = member;
        let (root, is_too_deep) = (visit.subject.root.clone(), depth > MAX_DEPTH);
        if is_too_deep {
            let limit =
                format!("Overlays render each other deeper than the limit of {MAX_DEPTH} levels");
            visit.result = Err(limit.into());
        }
        family.visits.push(visit);
        family.uses.push(uses);
        (!is_too_deep).then_some(())?;
        for held in children.iter() {
            for overlay in &held.overlays {
                if family.is_new(overlay) {
                    let member = self.member(&root, false, overlay, held);
                    self.descend(member, depth + 1, family)?;
                }
            }
        }
        Some(())
    }

    fn member(&mut self, root: &Path, is_root: bool, overlay: &Node, held: &Held) -> Member<T> {
        let subject = Subject {
            root: root.to_owned(),
            overlay: Some(ObjectId::of(overlay)),
            is_root,
        };
        let (mut uses, mut children) = (Uses::default(), None);
        let place = host::Place {
            root,
            file_names: &self.file_names,
        };
        let rendered = host::render_overlay(overlay, held, &place, self.renderer, self.checkouts);
        let result = rendered.map(|(rendered, used)| {
            (uses, children) = (used, held.children(overlay, &rendered.outcome));
            (self.look)(&subject, rendered)
        });
        let visit = Visit {
            subject,
            is_base: false,
            result,
        };
        Member {
            visit,
            uses,
            children,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(overlay) = self.overlay.as_ref().filter(|_| !self.is_root) {
            write!(out, "{overlay} in ")?;
        }
        self.root.display().fmt(out)
    }
}
