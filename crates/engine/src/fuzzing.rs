//! The bodies of the targets in `fuzz/`. Each panics if a promise of the engine is broken.

use crate::doc::{Node, Session};
use crate::merge::{self, Layer};
use crate::schema::Schemas;
use crate::yaml;

/// The two readers agree, and what is read comes back the same from its own output.
pub fn yaml(bytes: &[u8]) {
    if let Ok(text) = std::str::from_utf8(bytes) {
        yaml::assert_readers_agree(text);
    }
    let mut session = Session::default();
    let loaded = yaml::load("input", bytes, &mut session);
    for document in session.check(loaded).unwrap_or_default() {
        assert_round_trip(&document);
    }
    session.reports(false);
}

/// The first document is patched by each map after it.
pub fn merge(bytes: &[u8]) {
    patched(bytes, |object, patch, layer, schemas, session| {
        if patch.as_map().is_some() {
            merge::strategic(object, patch, layer, schemas, session);
        }
    });
}

/// The first document is patched by each list after it, wholly or not at all.
pub fn json_patch(bytes: &[u8]) {
    patched(bytes, |object, patch, layer, schemas, session| {
        let (before, had_errors) = (object.clone(), session.has_errors());
        merge::json_patch(object, patch, layer, schemas, session, &mut |_, _, _, _| {});
        assert!(had_errors || !session.has_errors() || *object == before);
    });
}

fn patched(bytes: &[u8], apply: impl Fn(&mut Node, &Node, &mut Layer, &Schemas, &mut Session)) {
    let (mut session, mut layer, schemas) =
        (Session::default(), Layer::default(), Schemas::default());
    let documents = yaml::load("input", bytes, &mut session).unwrap_or_default();
    let Some((base, patches)) = documents.split_first() else {
        return;
    };
    let mut object = base.clone();
    for patch in patches {
        apply(&mut object, patch, &mut layer, &schemas, &mut session);
    }
    let object = merge::finish(&object, &schemas, &mut session).unwrap_or(object);
    session.reports(false);
    if !session.has_errors() {
        let has_directive = |node: &Node| {
            let mut found = false;
            node.walk(&mut |node| {
                found |= node.get("$patch").is_some() || node.get("$match").is_some()
            });
            found
        };
        let is_strategic = patches.iter().all(|patch| patch.as_map().is_some());
        let holds_patches = object.to_string().contains("StrategicMerge");
        assert!(
            holds_patches || !is_strategic || has_directive(base) || !has_directive(&object),
            "{object}"
        );
        assert_round_trip(&object);
    }
}

fn assert_round_trip(document: &Node) {
    let mut text = String::new();
    yaml::emit(document, &mut text);
    let again = yaml::load("output", text.as_bytes(), &mut Session::default());
    assert!(
        document.is_null() || again.as_deref() == Ok(std::slice::from_ref(document)),
        "{text}"
    );
}
