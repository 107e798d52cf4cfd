//! What is kept of one render, and its comparison with a later one.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::Vacant;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::applied::{Applied, Replaced};
use super::digest::{Digest, Salt};
use super::entry::Entry;
use super::reader::Reader;
use super::retarget::{self, Element, Landed};
use super::{split, stale};
use crate::doc::compare::counterparts;
use crate::doc::{Conflict, ObjectId, Secrets, Segment, SourceMap};

/// For so many elements that an index no longer finds, the new place is sought. No more are reported.
const MOST_SEARCHES: usize = 1000;

/// What the patches of a render found in their bases. Secret values are masked, and are compared by
/// salted digests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    salt: String,
    patches: Vec<Patched>,
}

/// One patch on one object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Patched {
    /// The patch's text with the object's name at the time, and with the name in its own file, since
    /// a layer between the two may come to rename it.
    ids: [Digest; 2],
    /// What it replaced, by place. Where the base had nothing, there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bases: Vec<(Digest, Entry)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lists: Vec<Vec<Element>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    landings: Vec<Landed>,
}

/// The parts of a finished render that the comparison reads.
#[derive(Clone, Copy)]
pub struct Render<'a> {
    pub applied: &'a [Applied],
    pub sources: &'a SourceMap,
    pub secrets: &'a Secrets,
}

impl<'a> Render<'a> {
    fn reader(self, salt: &'a str) -> Reader<'a> {
        Reader {
            salt: Salt(salt),
            sources: self.sources,
            secrets: self.secrets,
        }
    }
}

/// A conflict and, for a stale copy, its patch, its place and the base that it was last right for.
type Finding<'a> = (Conflict, Option<(usize, Digest, Option<&'a Entry>)>);

impl Record {
    pub fn of(render: Render, salt: &str) -> Self {
        let reader = render.reader(salt);
        let patched = |(applied, ids): (&Applied, _)| {
            let base = |(place, it): (Digest, &Replaced)| {
                let base = it.base.as_ref().filter(|_| may_have_parts(it, applied))?;
                Some((place, split::read(base, &it.path, applied, reader)))
            };
            let landed = |it| Landed::new(it, applied, reader);
            Patched {
                ids,
                bases: places(applied, reader.salt).filter_map(base).collect(),
                lists: lists(applied, reader.salt),
                landings: applied.landings.iter().map(landed).collect(),
            }
        };
        let patches = render.applied.iter().zip(ids(render, reader.salt));
        Self {
            salt: salt.to_owned(),
            patches: patches.map(patched).collect(),
        }
    }

    pub fn conflicts(&self, render: Render) -> Vec<Conflict> {
        self.compare(render).into_iter().map(|it| it.0).collect()
    }

    /// The record of `render`, in which each stale copy still stands against the base that it has here.
    pub fn advanced_to(&self, render: Render) -> Self {
        let mut next = Self::of(render, &self.salt);
        for (patch, place, old) in self.compare(render).into_iter().filter_map(|it| it.1) {
            let bases = &mut next.patches[patch].bases;
            bases.retain(|(other, _)| *other != place);
            bases.extend(old.map(|old| (place, old.clone())));
        }
        next
    }

    fn compare(&self, render: Render) -> Vec<Finding<'_>> {
        let reader = render.reader(&self.salt);
        let known = Vec::from_iter(self.patches.iter().map(|it| it.ids));
        let earlier = counterparts(&ids(render, reader.salt), &known);
        let lists = Vec::from_iter(render.applied.iter().map(|it| lists(it, reader.salt)));
        let (mut findings, mut searches) = (Vec::new(), 0..MOST_SEARCHES);
        for (number, (applied, earlier)) in render.applied.iter().zip(earlier).enumerate() {
            let Some(earlier) = earlier else { continue };
            let (then, now) = (&self.patches[..=earlier], &lists[..=number]);
            let moved = retargeted(then, now, applied, reader, &mut searches);
            let earlier = &self.patches[earlier];
            let bases = FxHashMap::from_iter(earlier.bases.iter().map(|(key, it)| (*key, it)));
            for (place, it) in places(applied, reader.salt) {
                let old = bases.get(&place).copied();
                let is_moved = it.operation.is_some_and(|it| moved.contains_key(&it));
                if is_moved || old.is_none() && it.base.is_none() || !may_have_parts(it, applied) {
                    continue;
                }
                let read = |node| split::read(node, &it.path, applied, reader);
                let new = it.base.as_ref().map(read);
                if old.map(|it| it.value) != new.as_ref().map(|it| it.value) {
                    let conflict = stale::conflict(old, new.as_ref(), &read(&it.copy), it);
                    let conflict = conflict.map(|it| it.on(applied.object.clone()));
                    findings.extend(conflict.map(|it| (it, Some((number, place, old)))));
                }
            }
            findings.extend(moved.into_values().map(|it| (it, None)));
        }
        findings
    }
}

fn lists(applied: &Applied, salt: Salt) -> Vec<Vec<Element>> {
    let elements = applied.lists.iter();
    elements
        .map(|it| retarget::elements(it, applied, salt))
        .collect()
}

/// By operation. The patch is the last of the earlier render's `patches`, and its lists are the last
/// of this one's `lists`.
fn retargeted(
    patches: &[Patched],
    lists: &[Vec<Vec<Element>>],
    applied: &Applied,
    reader: Reader,
    searches: &mut Range<usize>,
) -> BTreeMap<usize, Conflict> {
    let landed = patches.last().into_iter().flat_map(|it| &it.landings);
    let landed = FxHashMap::from_iter(landed.map(|it| (it.step, it)));
    let mut found = BTreeMap::new();
    for now in &applied.landings {
        if let Some(then) = landed.get(&retarget::step_of(now, reader.salt))
            && let Some(old) = patches
                .iter()
                .nth_back(then.earlier)
                .and_then(|it| it.lists.get(then.list))
            && let Some(new) = lists
                .iter()
                .nth_back(now.earlier)
                .and_then(|it| it.get(now.list))
            && let Vacant(slot) = found.entry(now.operation)
            && let Some(it) = retarget::conflict((then, old), (now, new), applied, reader, searches)
        {
            slot.insert(it.on(applied.object.clone()));
        }
    }
    found
}

/// A Secret's text shows its lines only once it is decoded.
fn may_have_parts(replaced: &Replaced, applied: &Applied) -> bool {
    let is_text = |text: &str| text.contains('\n') || applied.object.is_secret();
    !replaced.copy.is_scalar() || replaced.copy.as_str().is_some_and(is_text)
}

/// Each copy with what names its place in the patch, whatever the base's positions are.
fn places<'a>(applied: &'a Applied, salt: Salt) -> impl Iterator<Item = (Digest, &'a Replaced)> {
    let mut repeats = FxHashMap::<String, usize>::default();
    applied.copies.iter().map(move |it| {
        let mut path = it.path.clone();
        path.0.retain(|step| !matches!(step, Segment::Index(_)));
        let name = it
            .operation
            .map_or_else(|| path.to_string(), |it| it.to_string());
        let repeat = repeats.entry(name.clone()).or_default();
        *repeat += 1;
        (salt.of([name, repeat.to_string()]), it)
    })
}

fn ids(render: Render, salt: Salt) -> Vec<[Digest; 2]> {
    let (mut texts, mut files) = (FxHashMap::default(), FxHashMap::default());
    let ids = |applied: &Applied| {
        let at = applied.patch.origin;
        let text = *texts.entry(at).or_insert_with(|| {
            let data = salt.of([applied.patch.to_string()]);
            if applied.is_generator {
                return data;
            }
            let documents = (files.entry(at.source))
                .or_insert_with(|| documents(&render.sources.text(at.source), salt));
            let own = documents.partition_point(|(end, _)| *end <= at.offset as usize);
            salt.join(documents.get(own).map(|it| it.1).into_iter().chain([data]))
        });
        let overlay = applied.overlay.as_ref().map(ObjectId::to_string);
        [&applied.object, &applied.first_id].map(|id| {
            let name = [
                id.group(),
                &id.to_string(),
                overlay.as_deref().unwrap_or(""),
            ];
            salt.join([text, salt.of(name)])
        })
    };
    render.applied.iter().map(ids).collect()
}

/// The end of each document, and its text with the comments, as one may say that a move is meant.
fn documents(text: &str, salt: Salt) -> Vec<(usize, Digest)> {
    let (mut found, mut start) = (Vec::new(), 0);
    let ends = text.match_indices("\n---").map(|it| it.0);
    for (number, end) in ends.chain([text.len()]).enumerate() {
        let lines = text[start..end].lines().map(str::trim_end);
        let lines = Vec::from_iter(lines.filter(|it| !it.is_empty() && *it != "---"));
        // What stands before a file's first `---` is about its first document.
        if number > 0 || lines.iter().any(|it| !it.starts_with('#')) {
            found.push((end, salt.of(lines)));
            start = end;
        }
    }
    found
}
