//! Turns the server's refusal of an object into failures that point at the user's files.

use std::collections::HashSet;

use kube::core::response::StatusCause;

use super::cause::{says_immutable, without_value};
use super::refusal::Refusal;
use super::{Account, Failure, FailureReason, Object, Retry, kinds, quantity};

/// A longer message quotes a whole structure, such as a pod template, which buries the reason and
/// may hold values that others put in the live object.
const MAX_QUOTING_MESSAGE: usize = 400;

const UNSUBSTITUTED: &str =
    "`${…}` was not replaced: give the variable a value in `spec.substitute`";

/// One failure for each field at fault.
pub(super) fn explain(refusal: &Refusal, object: &Object, account: &Account) -> Vec<Failure> {
    // What a custom resource may hold changes with its CRD.
    let retry = if kinds::is_built_in(&object.reference) {
        Retry::Never
    } else {
        Retry::WhenClusterChanges
    };
    let message = refusal.message();
    if refusal.is_malformed() && quantity::is_complaint(message) {
        let paths = quantity::find_malformed(&object.body);
        if !paths.is_empty() {
            return paths
                .iter()
                .map(|path| object.blame(Failure::invalid(quantity::ADVICE), path))
                .collect();
        }
    }
    if refusal.is_malformed() {
        let failure = |(path, problem): (&str, &str)| {
            object.blame(
                Failure::new(
                    FailureReason::ApplyFailed,
                    retry,
                    describe_mismatch(problem),
                ),
                path,
            )
        };
        return mismatches(message).map(failure).collect();
    }
    if refusal.is_invalid() && !refusal.causes().is_empty() {
        // The server checks some fields several times, and reports each time.
        let mut seen = HashSet::new();
        return refusal
            .causes()
            .iter()
            .filter(|cause| seen.insert((&cause.field, &cause.message)))
            .map(|cause| invalid_field(cause, object, retry))
            .collect();
    }
    let blocked = || Failure::blocked(FailureReason::ApplyFailed, message);
    let failure = match refusal.code() {
        _ if refusal.is_denial() => blocked(),
        403 if message.contains(" being terminated") || message.contains(" is terminating") => {
            Failure::passing(message)
        }
        403 if is_about_rights(message) => {
            Failure::blocked(FailureReason::NotPermitted, message).hint(account.advice())
        }
        404 if refusal.is_missing_namespace() => {
            blocked().hint("create the Namespace, or add it to the render")
        }
        404 if refusal.is_unserved() => {
            unserved(&object.reference.api_version(), &object.reference.id.kind)
        }
        403..=405 => blocked(),
        400 | 413 | 415 | 422 => Failure::new(FailureReason::ApplyFailed, retry, message),
        500 if message.contains("request is too large") => Failure::invalid(message),
        _ => Failure::passing(message),
    };
    vec![object.blame(failure, "")]
}

pub(super) fn unserved(api_version: &str, kind: &str) -> Failure {
    Failure::blocked(FailureReason::ApplyFailed, format!("the cluster does not serve {kind} in {api_version}"))
        .hint("check the apiVersion and kind; for a custom resource, install its CRD or add that to the render")
}

/// Quotas and Pod Security answer 403 as well.
fn is_about_rights(message: &str) -> bool {
    message.contains("forbidden: User ") || message.contains("attempting to grant RBAC permissions")
}

fn invalid_field(cause: &StatusCause, object: &Object, retry: Retry) -> Failure {
    let keeps_value = !object.reference.id.is_secret()
        && cause.message.len() <= MAX_QUOTING_MESSAGE
        && !cause.message.contains('\n');
    let message = if keeps_value {
        cause.message.clone()
    } else {
        without_value(&cause.message)
    };
    let failure = if says_immutable(cause) {
        Failure::blocked(FailureReason::ImmutableField, message)
    } else if message.contains("already allocated") {
        Failure::blocked(FailureReason::ApplyFailed, message)
    } else if message.contains("${") {
        Failure::new(FailureReason::ApplyFailed, retry, message).hint(UNSUBSTITUTED)
    } else {
        Failure::new(FailureReason::ApplyFailed, retry, message)
    };
    object.blame(failure, cause.field.trim_start_matches("<nil>"))
}

/// The paths and problems in `failed to … (ns/name; v1, Kind=Service): .spec.x: problem`, where
/// several come as `errors:` and a line each.
fn mismatches(message: &str) -> impl Iterator<Item = (&str, &str)> {
    let list = message.split_once("): ").map_or(message, |(_, list)| list);
    let list = list
        .rsplit_once("to proper version: ")
        .map_or(list, |(_, list)| list);
    let lines = list
        .lines()
        .map(str::trim)
        .filter(|line| *line != "errors:");
    lines.map(|line| {
        line.strip_prefix('.')
            .and_then(|line| line.split_once(": "))
            .unwrap_or(("", line))
    })
}

/// The server prints a value of the wrong type as a Go pointer.
fn describe_mismatch(problem: &str) -> String {
    match problem.split_once(", got &") {
        Some(("expected string", _)) => "expected a string; quote the value".to_owned(),
        Some((expected, _)) => expected.to_owned(),
        None => problem.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_mismatch_of_a_message_is_found_and_no_value_is_kept() {
        let message = "failed to create typed patch object (a/b; /v1, Kind=Secret): errors:\n  \
            .data.pin: expected string, got &value.valueUnstructured{Value:123456}\n  \
            .typo: field not declared in schema";
        let found: Vec<_> = mismatches(message)
            .map(|(path, problem)| (path, describe_mismatch(problem)))
            .collect();
        let wanted = [
            ("data.pin", "expected a string; quote the value"),
            ("typo", "field not declared in schema"),
        ];
        assert_eq!(
            found,
            wanted.map(|(path, problem)| (path, problem.to_owned()))
        );
    }
}
