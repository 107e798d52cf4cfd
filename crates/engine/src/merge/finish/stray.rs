//! Directives that no merge has carried out, as when a patch is read as a manifest.

use super::{Finisher, Step};
use crate::doc::{Conflict, Entry, Node, Reason, Segment};
use crate::merge::directive::is_directive;
use crate::schema::Type;

impl<'a> Finisher<'a> {
    /// Looks through a value that the schema says nothing about, or that does not fit it.
    pub(super) fn seek_directives(&mut self, node: &'a Node, may_be_data: bool) {
        for entry in node.entries() {
            if is_directive(&entry.key) {
                self.stray(entry, may_be_data);
            } else if !entry.node.is_scalar() {
                self.trail.push(Step::Key(&entry.key));
                self.seek_directives(&entry.node, may_be_data);
                self.trail.pop();
            }
        }
        let items = node.items().iter().enumerate();
        for (position, item) in items.filter(|(_, item)| !item.is_scalar()) {
            self.trail.push(Step::Element(position, item, Type::ANY));
            self.seek_directives(item, may_be_data);
            self.trail.pop();
        }
    }

    /// An error where the directive cannot be data, and a warning where nobody can tell.
    pub(super) fn stray(&mut self, entry: &Entry, may_be_data: bool) {
        let (key, at) = (&entry.key, entry.key_origin);
        let conflict = if !may_be_data {
            let message = format!(
                "`{key}` belongs in a strategic merge patch, and would reach the output from here"
            );
            let hint = "list the file under `patches`; in a JSON patch, use a `remove` or `replace` operation";
            Conflict::error(Reason::InvalidDirective, at, message).with_hint(hint)
        } else if self.is_meant_as_data(entry) {
            return;
        } else {
            let message = format!(
                "`{key}` is not carried out, since this is not read as a patch, and reaches the output"
            );
            let mut hint =
                "list the file under `patches`; if the key is data, add it with a JSON patch"
                    .to_owned();
            if !self.kind.has_schema {
                hint += &format!(
                    ";\nthere is no schema for {} to say whether it may stand here: {}",
                    self.walk.object.kind,
                    self.walk.session.schema_advice()
                );
            }
            Conflict::warning(Reason::InvalidDirective, at, message).with_hint(hint)
        };
        self.locate();
        self.walk.path.push(Segment::Key(key.clone()));
        self.walk.report(conflict);
    }

    /// A JSON patch wrote it, a CRD describes it, or it is in a patch for another program.
    fn is_meant_as_data(&self, entry: &Entry) -> bool {
        let names_patch = |key: &str| key.starts_with("patch") || key.contains("Patch");
        self.is_patch(entry.key_origin)
            || self.walk.object.kind == "CustomResourceDefinition"
            || self.keys().any(names_patch)
    }
}
