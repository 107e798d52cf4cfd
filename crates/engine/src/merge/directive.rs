//! The keys that say how to merge, and never reach the output.

use crate::doc::{Conflict, Entry, Node, Origin, Reason, nearest};

pub(super) const PATCH: &str = "$patch";
pub(super) const MATCH: &str = "$match";
pub(super) const RETAIN_KEYS: &str = "$retainKeys";
pub(super) const DELETE_FROM: &str = "$deleteFromPrimitiveList";
pub(super) const SET_ORDER: &str = "$setElementOrder";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Merge,
    Replace,
    Delete,
}

/// What a map's `$patch` says.
pub(super) fn action(patch: &Node) -> Result<Option<Action>, Conflict> {
    let Some(node) = patch.get(PATCH) else {
        return Ok(None);
    };
    match node.as_str() {
        Some("merge") => Ok(Some(Action::Merge)),
        Some("replace") => Ok(Some(Action::Replace)),
        Some("delete") => Ok(Some(Action::Delete)),
        other => {
            let word = other.unwrap_or_default();
            let meant = nearest(word, ["merge", "replace", "delete"]).or(match word {
                "remove" => Some("delete"),
                "add" | "append" => Some("merge"),
                _ => None,
            });
            let given =
                other.map_or_else(|| node.type_name().to_owned(), |word| format!("`{word}`"));
            let message = format!("`$patch` is `delete`, `replace` or `merge`, not {given}");
            let hint = meant.map_or_else(
                || "write one of the three".to_owned(),
                |meant| format!("write `$patch: {meant}`"),
            );
            Err(Conflict::error(Reason::InvalidDirective, node.origin, message).with_hint(hint))
        }
    }
}

/// `$setElementOrder/env` is `$setElementOrder` for the field `env`.
pub(super) fn split(key: &str) -> (&str, &str) {
    key.split_once('/').unwrap_or((key, ""))
}

pub(super) fn is_directive(key: &str) -> bool {
    key.starts_with('$')
        && (matches!(key, PATCH | MATCH | RETAIN_KEYS)
            || matches!(split(key).0, DELETE_FROM | SET_ORDER))
}

/// The fields of a patch that are data.
pub(super) fn data(patch: &Node) -> impl Iterator<Item = &Entry> {
    patch
        .entries()
        .iter()
        .filter(|entry| !is_directive(&entry.key))
}

/// Refuses a key that is nearly a directive and has a directive's kind of value. Others that start
/// with `$`, such as `$ref` or a `$path: /tmp`, are data.
pub(super) fn check_spelling(entry: &Entry) -> Result<(), Conflict> {
    check_run_together(&entry.key, entry.key_origin)?;
    if !entry.key.starts_with('$') {
        return Ok(());
    }
    let (word, field) = split(&entry.key);
    let candidates: &[&str] = match (
        is_action(&entry.node),
        entry.node.as_map(),
        entry.node.as_seq(),
    ) {
        (true, ..) => &[PATCH],
        (_, Some(_), _) => &[MATCH],
        (_, _, Some(_)) => &[RETAIN_KEYS, DELETE_FROM, SET_ORDER],
        _ => &[],
    };
    let Some(meant) = nearest(word, candidates.iter().copied()) else {
        return Ok(());
    };
    let suffix = if field.is_empty() {
        String::new()
    } else {
        format!("/{field}")
    };
    Err(Conflict::error(
        Reason::InvalidDirective,
        entry.key_origin,
        format!("`{word}` is no directive"),
    )
    .with_hint(format!("write `{meant}{suffix}`")))
}

pub(super) fn is_action(node: &Node) -> bool {
    matches!(node.as_str(), Some("merge" | "replace" | "delete"))
}

/// Refuses a directive that YAML has read as one string, such as `$patch:merge`.
pub(super) fn check_text(node: &Node) -> Result<(), Conflict> {
    check_run_together(node.as_str().unwrap_or_default(), node.origin)
}

fn check_run_together(text: &str, at: Origin) -> Result<(), Conflict> {
    let rest = text.strip_prefix(PATCH).unwrap_or_default();
    let action @ ("merge" | "replace" | "delete") = rest.trim_start_matches([':', '=', ' ']) else {
        return Ok(());
    };
    let message = format!("`{text}` is read as text, and not as a directive");
    let hint = format!("write `$patch: {action}`, with a space after the colon and no quotes");
    Err(Conflict::error(Reason::InvalidDirective, at, message).with_hint(hint))
}

/// Some custom resources hold patches of their own, for Flux or Kyverno to carry out.
pub(super) fn holds_foreign_patches(key: &str) -> bool {
    matches!(key, "patchesStrategicMerge" | "patchStrategicMerge")
}

/// Whether a directive within `patch` would mean nothing without the base.
pub(super) fn needs_base(patch: &Node) -> bool {
    let asks = |(key, node): (&str, &Node)| match key {
        PATCH => node.as_str() != Some("replace"),
        key if is_directive(key) => key != RETAIN_KEYS,
        key => !holds_foreign_patches(key) && needs_base(node),
    };
    patch.fields().any(asks) || patch.items().iter().any(needs_base)
}
