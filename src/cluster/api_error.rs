//! An error from the API server, and what its text says where its code and reason say too little.

use std::fmt::Display;

use http::StatusCode;
use kube::core::Status;
use kube::core::response::StatusCause;

use super::ObjectError;
use super::cause::{FieldConflict, says_immutable};
use crate::api::Reason;

/// Beyond this, a plain-text answer is a proxy's error page.
const MAX_PLAIN_TEXT: usize = 300;

const NO_ANSWER: &str = "no answer from the API server: ";

/// A call that failed. The code is 0 if there was no answer.
#[derive(Clone, Debug)]
pub struct ApiError(Box<Status>);

impl ApiError {
    pub fn answered(code: StatusCode, body: &[u8]) -> Self {
        let parsed = serde_json::from_slice::<Status>(body)
            .ok()
            .filter(|status| !status.message.is_empty());
        let mut status = parsed.unwrap_or_else(|| {
            let text: String = String::from_utf8_lossy(body)
                .trim()
                .chars()
                .take(MAX_PLAIN_TEXT)
                .collect();
            Status::failure(&format!("{code}: {text}"), "")
        });
        status.code = code.as_u16();
        Self(status.boxed())
    }

    pub fn unreachable(cause: impl Display) -> Self {
        Self(Status::failure(&format!("{NO_ANSWER}{cause}"), "").boxed())
    }

    /// For a change of this field that the server would accept and ignore.
    pub fn unheeded(field: &str) -> Self {
        let message = "field is immutable: the server would accept the change and ignore it";
        let cause = StatusCause {
            reason: "FieldValueInvalid".into(),
            message: message.into(),
            field: field.into(),
        };
        let mut status = Status::failure(message, "Invalid").with_code(422);
        status.details = serde_json::from_value(serde_json::json!({"causes": [cause]})).ok();
        Self(status.boxed())
    }

    /// Names the innermost cause; the outer ones only name layers of the client.
    pub fn caused_by(error: &dyn std::error::Error) -> Self {
        error
            .source()
            .map_or_else(|| Self::unreachable(error), Self::caused_by)
    }

    pub fn code(&self) -> u16 {
        self.0.code
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Why there was no answer, up to any name that a TLS error quotes.
    pub fn cause(&self) -> &str {
        let cause = self.message().trim_start_matches(NO_ANSWER);
        cause.split(" \"").next().unwrap_or_default()
    }

    pub fn causes(&self) -> &[StatusCause] {
        self.0
            .details
            .as_ref()
            .map_or(&[], |details| &details.causes)
    }

    /// A webhook or an admission policy picks any code it likes, so this comes before all else.
    pub fn is_denial(&self) -> bool {
        let message = self.message();
        (message.contains("admission webhook ") && message.contains(" denied the request"))
            || (message.contains("ValidatingAdmissionPolicy '")
                && message.contains(" denied request"))
    }

    fn is(&self, code: u16, reason: &str) -> bool {
        self.0.code == code && self.0.reason == reason && !self.is_denial()
    }

    /// Whether this very object doesn't exist. A version that isn't served is a 404 too.
    pub fn is_absence_of(&self, name: &str) -> bool {
        self.is(404, "NotFound")
            && self
                .0
                .details
                .as_ref()
                .is_some_and(|details| details.name == name)
    }

    /// Whether the kind or its version isn't served.
    pub fn is_unserved(&self) -> bool {
        self.code() == 404
            && !self.is_denial()
            && self
                .0
                .details
                .as_ref()
                .is_none_or(|details| details.name.is_empty())
    }

    pub fn is_missing_namespace(&self) -> bool {
        self.is(404, "NotFound")
            && self
                .0
                .details
                .as_ref()
                .is_some_and(|details| details.kind == "namespaces")
    }

    pub fn is_of_unreached_webhook(&self) -> bool {
        self.message().contains("failed calling webhook")
    }

    /// The API server itself is down or busy. A webhook may need an Overlay to come back.
    pub fn is_outage(&self) -> bool {
        let may_last = self.is_denial() || self.is_of_unreached_webhook() || self.is_too_large();
        matches!(self.code(), 0 | 429 | 500..) && !may_last
    }

    pub fn is_already_exists(&self) -> bool {
        self.is(409, "AlreadyExists")
    }

    /// The object changed since it was read, or a field is somebody else's.
    pub fn is_conflict(&self) -> bool {
        self.is(409, "Conflict")
    }

    pub fn is_invalid(&self) -> bool {
        self.is(422, "Invalid")
    }

    /// Whether the object is at fault by itself, whatever else is in the cluster.
    pub fn is_about_content(&self) -> bool {
        self.is_invalid() || self.is_malformed() || self.code() == 400 && !self.is_denial()
    }

    /// The body doesn't fit the schema: a user's error, though it comes as a 500.
    pub fn is_malformed(&self) -> bool {
        let starts = [
            "failed to create typed patch object",
            "failed to convert new object",
        ];
        self.code() == 500 && starts.iter().any(|start| self.message().starts_with(start))
    }

    /// Another manager's entry names a version of the CRD that lacks one of the fields.
    pub fn is_stuck_on_old_version(&self) -> bool {
        self.code() == 500
            && !self.is_malformed()
            && self.message().contains("field not declared in schema")
    }

    /// The object is more than etcd, or the server, takes.
    pub fn is_too_large(&self) -> bool {
        let phrases = ["request is too large", "message larger than max"];
        self.code() == 413 || phrases.iter().any(|it| self.message().contains(it))
    }

    /// Whether nothing is wrong but that fields can't change. These come as any other 422 does.
    pub fn is_immutable(&self) -> bool {
        self.is_invalid() && !self.causes().is_empty() && self.causes().iter().all(says_immutable)
    }

    pub fn conflicts(&self) -> Vec<FieldConflict<'_>> {
        let causes = self
            .causes()
            .iter()
            .filter(|cause| self.is_conflict() && cause.reason == "FieldManagerConflict");
        causes.map(FieldConflict::of).collect()
    }

    /// The error of a call that sent no rendered content.
    pub fn into_object_error(self) -> ObjectError {
        match self.code() {
            _ if self.is_denial() => ObjectError::blocked(Reason::ApplyFailed, self.0.message),
            403 => ObjectError::blocked(Reason::NotPermitted, self.0.message),
            _ => ObjectError::passing(self.0.message),
        }
    }
}

impl From<ApiError> for ObjectError {
    fn from(error: ApiError) -> Self {
        error.into_object_error()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_that_may_last_is_no_outage() {
        let is_outage = |code, text: &str| {
            ApiError::answered(StatusCode::from_u16(code).unwrap(), text.as_bytes()).is_outage()
        };
        assert!(ApiError::unreachable("connection reset").is_outage());
        assert!(is_outage(503, "etcdserver: leader changed") && is_outage(429, "slow down"));
        assert!(!is_outage(403, "exceeded quota"));
        assert!(!is_outage(
            500,
            "failed calling webhook \"x\": no endpoints"
        ));
        assert!(!is_outage(500, "etcdserver: request is too large"));
    }

    #[test]
    fn only_the_objects_own_404_means_that_it_is_gone() {
        let error = |body: &str| ApiError::answered(StatusCode::NOT_FOUND, body.as_bytes());
        let gone = r#"{"message":"not found","reason":"NotFound","details":{"name":"web"}}"#;
        assert!(error(gone).is_absence_of("web"));
        assert!(!error(gone).is_absence_of("api"));
        assert!(!error("404 page not found").is_absence_of("web"));
        let denied = gone.replace(
            "not found",
            "admission webhook \\\"x\\\" denied the request",
        );
        assert!(!error(&denied).is_absence_of("web"));
    }
}
