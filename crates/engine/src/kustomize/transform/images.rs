//! `images`. Many entries of a layer are carried out in one walk over each object.

use super::{OwnSpecs, Run, Transform, specs_for};
use crate::doc::{Conflict, Node, Origin, Reason, Text, did_you_mean};
use crate::kustomize::field_spec::{self, FieldSpec};
use crate::kustomize::fields::{Fields, Word};
use crate::kustomize::pattern::{Pattern, strip_dotted};
use crate::kustomize::resource::Cause;
use crate::kustomize::rules::Purpose;
use crate::kustomize::set::Resources;
use crate::kustomize::shared::NODE_BYTES;

/// What may follow the name in an image that an entry applies to: a tag and a digest.
const AFTER_NAME: &str = r"(:[a-zA-Z0-9_.{}-]*)?(@sha256:[a-zA-Z0-9_.{}-]*)?";
/// How many entries share a walk. Each image on the way is held against each of them.
const AT_ONCE: usize = 32;

pub struct Images {
    entries: Vec<Image>,
    specs: OwnSpecs,
}

struct Image {
    origin: Origin,
    name: Pattern,
    new_name: Word,
    new_tag: Word,
    tag_suffix: Word,
    digest: Word,
}

impl Images {
    pub fn read(entries: &[Fields], specs: OwnSpecs) -> Self {
        let read = |fields: &Fields| {
            let name = fields
                .allow(&["name", "newName", "newTag", "tagSuffix", "digest"])
                .text("name");
            if name.is_empty() && fields.is_given() {
                let conflict = Conflict::warning(
                    Reason::NoMatch,
                    fields.origin,
                    "this entry has no `name`, so it changes no image",
                );
                fields.note(
                    conflict.with_hint("add `name:` with the image as the manifests give it"),
                );
            }
            let mut name = name.given()?;
            // In kustomize a leading `*` or `?` lifts the anchor, so anything may come before.
            if let Some(rest) = name.strip_prefix(['*', '?']) {
                name.text = format!(".*{rest}").into();
            }
            let [new_name, new_tag, tag_suffix, digest] =
                ["newName", "newTag", "tagSuffix", "digest"].map(|key| fields.text(key));
            let values = [&new_name, &new_tag, &tag_suffix, &digest];
            let has_blank = fields
                .node()
                .is_some_and(|it| it.fields().any(|(_, value)| value.is_null()));
            if has_blank && values.iter().all(|it| it.is_empty()) {
                let message =
                    format!("the entry for `{name}` has a blank value, so it changes nothing");
                let conflict = Conflict::warning(Reason::ImplicitNull, fields.origin, message);
                fields.note(conflict.with_hint("fill it in, or remove the entry"));
            }
            let name = Pattern::followed_by(&name, AFTER_NAME)
                .map_err(|it| fields.note(it))
                .ok()?;
            Some(Image {
                origin: fields.origin,
                name,
                new_name,
                new_tag,
                tag_suffix,
                digest,
            })
        };
        Self {
            entries: entries.iter().filter_map(read).collect(),
            specs,
        }
    }
}

impl Image {
    fn added_bytes(&self) -> usize {
        let words = [
            &self.new_name,
            &self.new_tag,
            &self.tag_suffix,
            &self.digest,
        ];
        NODE_BYTES + words.iter().map(|it| it.len()).sum::<usize>()
    }

    fn applies_to(&self, image: &str) -> bool {
        if self.name.is_compiled() {
            return self.name.fits(image);
        }
        // The same test as `AFTER_NAME`, without the cost of compiling it.
        let Some(rest) = strip_dotted(self.name.text(), image) else {
            return false;
        };
        let (tag, digest) = rest.split_once("@sha256:").unwrap_or((rest, ""));
        let is_word = |text: &str| {
            text.chars()
                .all(|it| it.is_ascii_alphanumeric() || "_.{}-".contains(it))
        };
        is_word(digest) && (tag.is_empty() || tag.strip_prefix(':').is_some_and(is_word))
    }

    fn rewrite(&self, image: &str) -> Node {
        let (name, tag, digest) = split(image);
        let (tag, digest) = match (&*self.new_tag, &*self.digest, &*self.tag_suffix) {
            ("", "", "") => (tag.to_owned(), digest),
            ("", "", suffix) => (format!("{tag}{suffix}"), ""),
            (tag, digest, _) => (tag.to_owned(), digest),
        };
        let mut image = if self.new_name.is_empty() {
            name
        } else {
            &self.new_name
        }
        .to_owned();
        for (sign, part) in [(':', tag.as_str()), ('@', digest)] {
            if !part.is_empty() {
                image.push(sign);
                image += part;
            }
        }
        let given = [
            &self.digest,
            &self.new_tag,
            &self.tag_suffix,
            &self.new_name,
        ]
        .into_iter()
        .find(|it| !it.is_empty());
        Node::string(image, given.map_or(self.origin, |word| word.origin))
    }
}

/// Name, tag and digest. A colon before the first slash is a registry's port.
fn split(image: &str) -> (&str, &str, &str) {
    let (rest, digest) = image.split_once('@').unwrap_or((image, ""));
    let path = rest.find('/').unwrap_or(0);
    match rest[path..].find(':') {
        Some(colon) => (&rest[..path + colon], &rest[path + colon + 1..], digest),
        None => (rest, "", digest),
    }
}

/// Visits the `image` of each element of every list named `containers` or `initContainers`,
/// and the reference of each image volume.
fn each_container_image(node: &mut Node, visit: &mut impl FnMut(&mut Node)) {
    if let Some(items) = node.as_seq_mut() {
        let collections = items.iter_mut().filter(|it| !it.is_scalar());
        collections.for_each(|item| each_container_image(item, visit));
    } else if let Some(map) = node.as_map_mut() {
        for entry in map.iter_mut().filter(|entry| !entry.node.is_scalar()) {
            if matches!(entry.key.as_str(), "containers" | "initContainers") {
                let containers = entry.node.as_seq_mut().into_iter().flatten();
                containers
                    .filter_map(|container| container.get_mut("image"))
                    .for_each(&mut *visit);
            } else if entry.key == "volumes" {
                let volumes = entry.node.as_seq_mut().into_iter().flatten();
                volumes
                    .filter_map(|volume| volume.at_mut(&["image", "reference"]))
                    .for_each(&mut *visit);
            }
            each_container_image(&mut entry.node, visit);
        }
    }
}

/// What the walks of one step share.
struct Walk {
    specs: Vec<FieldSpec>,
    cause: Cause,
    /// The names of the images as they were, while these are being gathered.
    seen: Vec<Text>,
    is_gathering: bool,
}

impl Walk {
    /// Carries out some entries on the objects at `positions`, and marks those that it `used`.
    fn over(
        &mut self,
        resources: &mut Resources,
        positions: Vec<usize>,
        entries: &[Image],
        used: &mut [bool],
    ) {
        let mut change = |field: &mut Node| {
            self.seen.extend(
                field
                    .as_str()
                    .filter(|_| self.is_gathering)
                    .map(|image| split(image).0.into()),
            );
            for (entry, used) in entries.iter().zip(&mut *used) {
                if let Some(image) = field.as_str().filter(|image| entry.applies_to(image)) {
                    *field = entry.rewrite(image);
                    *used = true;
                }
            }
        };
        for position in positions {
            let gvk = &resources[position].id.gvk;
            if gvk.kind == "CustomResourceDefinition" {
                continue;
            }
            let specs = field_spec::for_kind(&[&self.specs], gvk);
            resources.edit(position, self.cause, |object| {
                each_container_image(object, &mut change);
                for spec in specs {
                    // Nothing is created and `change` accepts anything, so this can't fail.
                    let _ = spec.visit(object, None, &mut |field| {
                        change(field);
                        Ok(())
                    });
                }
            });
        }
    }
}

impl Transform for Images {
    fn apply(&self, resources: &mut Resources, run: &mut Run) {
        let Some(first) = self.entries.first() else {
            return;
        };
        let mut specs = specs_for(&self.specs, &[], run.rules, Purpose::Images);
        specs.retain(|spec| !is_found_anyway(&spec.path));
        let mut walk = Walk {
            specs,
            cause: Cause::new("images", first.origin),
            seen: Vec::new(),
            // For the hint on an unused entry, which in a component is no mistake.
            is_gathering: !run.patches.is_component,
        };
        let mut used = vec![false; self.entries.len()];
        for (entries, used) in self.entries.chunks(AT_ONCE).zip(used.chunks_mut(AT_ONCE)) {
            let is_plain = walk.specs.is_empty() && !entries.iter().any(|it| it.name.is_compiled());
            let names = entries.iter().map(|it| it.name.text());
            let found = (is_plain && !walk.is_gathering).then(|| resources.with_images(names));
            let positions = found
                .flatten()
                .unwrap_or_else(|| resources.iter().map(|it| it.0).collect());
            let longest = entries.iter().map(Image::added_bytes).max();
            if !run.may_add(longest.unwrap_or_default(), positions.len(), first.origin) {
                return;
            }
            walk.over(resources, positions, entries, used);
            walk.is_gathering = false;
        }
        let mut seen = walk.seen;
        let unused = self
            .entries
            .iter()
            .zip(used)
            .filter(|(_, used)| !used && !run.patches.is_component);
        seen.sort_unstable();
        seen.dedup();
        for (entry, _) in unused {
            let seen = if resources.may_hint() { &seen[..] } else { &[] };
            let name = entry.name.text();
            let in_full = seen
                .iter()
                .find(|it| it.ends_with(&format!("/{name}")) || name.ends_with(&format!("/{it}")));
            let hint = match in_full {
                Some(full) => format!("did you mean `{full}`?"),
                None => did_you_mean(name, seen.iter().map(Text::as_str).filter(|it| *it != name)),
            };
            let hint = if hint.is_empty() {
                "name the image as it is at this point, or remove the entry".to_owned()
            } else {
                hint
            };
            run.session.report(
                Conflict::warning(
                    Reason::NoMatch,
                    entry.origin,
                    format!("no container has the image `{name}`"),
                )
                .with_hint(hint),
            );
        }
    }

    fn entries(&self) -> usize {
        self.entries.len()
    }
}

/// Such a field is found without a spec, and must not get a `tagSuffix` twice.
fn is_found_anyway(path: &str) -> bool {
    let mut parts = path.rsplit('/').map(|part| part.trim_end_matches("[]"));
    matches!(
        [parts.next(), parts.next(), parts.next()],
        [Some("image"), Some("containers" | "initContainers"), _]
            | [Some("reference"), Some("image"), Some("volumes")]
    )
}
