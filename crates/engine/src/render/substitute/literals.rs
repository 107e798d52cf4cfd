//! The data of ConfigMaps and Secrets. A generator's `literals` are filled in before its name gets a
//! hash, so that a new value restarts the pods that use it. What a Secret takes from SOPS is never
//! filled in, and what it takes from a file is base64 by now.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Substitution, Walk, opts_out};
use crate::doc::{FieldPath, Node, ObjectId, Origin, Segment, Session};
use crate::kustomize::wrapped_base64;

impl Substitution<'_> {
    pub fn apply_to_literals(&mut self, object: &mut Node, session: &mut Session) -> Option<()> {
        let id = ObjectId::of(object);
        if !has_data(&id) || opts_out(object) {
            return None;
        }
        let mut walk = Walk {
            expander: &mut self.0,
            session,
            object: id,
            checks_types: false,
            path: FieldPath::default(),
        };
        for entry in object.get_mut("data")?.as_map_mut()?.iter_mut() {
            walk.path = FieldPath(vec![
                Segment::Key("data".into()),
                Segment::Key(entry.key.clone()),
            ]);
            if let Some(filled) = walk.literal(&entry.node) {
                entry.node = filled;
            }
        }
        Some(())
    }
}

impl Walk<'_, '_> {
    /// Whether the value at the path is one that the last pass must leave alone.
    pub(super) fn is_settled(&self, origin: Origin) -> bool {
        let is_data = matches!(self.path.0.first(), Some(Segment::Key(key)) if key == "data" || key == "stringData");
        is_data
            && has_data(&self.object)
            && (self.is_literal(origin) || self.is_decrypted_secret(origin))
    }

    fn is_literal(&self, origin: Origin) -> bool {
        self.session.literals.contains(&origin)
    }

    fn is_decrypted_secret(&self, origin: Origin) -> bool {
        let file = || self.session.sources.file(origin);
        self.object.is_secret() && file().is_some_and(|it| self.session.decrypted.contains(&it))
    }

    fn literal(&mut self, node: &Node) -> Option<Node> {
        let (text, origin) = (node.as_str()?, node.origin);
        if !self.is_literal(origin) || self.is_decrypted_secret(origin) {
            return None;
        }
        if !self.object.is_secret() {
            return Some(Node::string(self.text(text, origin)?, origin));
        }
        let plain = String::from_utf8(BASE64_STANDARD.decode(text.replace('\n', "")).ok()?).ok()?;
        // In a password that has no variable, `$$` is two dollar signs.
        let filled = self.text(Some(&plain).filter(|it| it.contains("${"))?, origin)?;
        Some(Node::string(wrapped_base64(filled.as_bytes()), origin))
    }
}

fn has_data(id: &ObjectId) -> bool {
    id.api_version == "v1" && matches!(&*id.kind, "ConfigMap" | "Secret")
}
