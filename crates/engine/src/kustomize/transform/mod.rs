//! The steps that change objects.

mod affix;
mod images;
mod namespace;
mod pairs;
mod patch;
mod replicas;
mod value_add;

use super::field_spec::FieldSpec;
use super::resource::{Cause, Resource};
use super::rules::{Purpose, Rules};
use super::set::Resources;
use super::shared::Shared;
use crate::doc::{Conflict, Node, Origin, Session};
use crate::merge;
use crate::schema::Schemas;

pub use affix::Affix;
pub use images::Images;
pub use namespace::{DefaultNamespace, Namespace};
pub use pairs::Pairs;
pub use patch::Patch;
pub use replicas::Replicas;
pub use value_add::ValueAdd;

pub trait Transform {
    fn apply(&self, resources: &mut Resources, run: &mut Run);

    /// How many entries of a kustomization this step carries out.
    fn entries(&self) -> usize {
        1
    }
}

impl<T: Transform> Transform for Vec<T> {
    fn apply(&self, resources: &mut Resources, run: &mut Run) {
        self.iter().for_each(|step| step.apply(resources, run));
    }
}

/// What the steps of one layer share.
pub struct Run<'a> {
    pub rules: &'a Rules,
    pub shared: &'a mut Shared,
    pub schemas: &'a mut Schemas,
    pub session: &'a mut Session,
    pub patches: merge::Layer,
}

impl Run<'_> {
    fn may_add(&mut self, bytes: usize, places: usize, at: Origin) -> bool {
        self.shared.may_add(bytes, places, at, self.session)
    }

    /// Whether the searches so far leave room for one more.
    pub(super) fn may_search(&mut self, resources: &Resources, at: Origin) -> bool {
        self.session.may_look(resources.take_looks(), at)
    }
}

/// The fields that a plugin lists. Without it, the built-in and the configured ones are meant.
type OwnSpecs = Option<Vec<FieldSpec>>;

fn specs_for(
    own: &OwnSpecs,
    builtin: &[FieldSpec],
    rules: &Rules,
    purpose: Purpose,
) -> Vec<FieldSpec> {
    own.clone()
        .unwrap_or_else(|| rules.merged(purpose, builtin))
}

/// Calls `change` on each field that `specs` name, and reports what it or the way there runs into.
fn change_fields(
    resource: &mut Resource,
    cause: Cause,
    specs: &[&FieldSpec],
    blank: Option<&Node>,
    session: &mut Session,
    mut change: impl FnMut(&mut Node, &FieldSpec) -> Result<(), Conflict>,
) {
    let result = specs.iter().try_for_each(|spec| {
        spec.visit(&mut resource.node, blank, &mut |field| change(field, spec))
    });
    match specs.iter().all(|spec| spec.spares_id()) {
        true => resource.note_edit_within(cause),
        false => resource.note_edit(cause),
    }
    if let Err(conflict) = result {
        session.report(conflict.on(resource.id.object()));
    }
}

/// As [`change_fields`], for fields that hold text. One that is created is empty at first.
fn change_texts(
    resource: &mut Resource,
    cause: Cause,
    specs: &[&FieldSpec],
    session: &mut Session,
    change: impl Fn(&str) -> String,
) {
    let at = cause.origin;
    let blank = Node::string("", at);
    change_fields(
        resource,
        cause,
        specs,
        Some(&blank),
        session,
        |field, spec| {
            let old = field.scalar_text();
            let old = old.ok_or_else(|| spec.mismatch(field, "a string", at))?;
            *field = Node::string(change(&old), at);
            Ok(())
        },
    );
}
