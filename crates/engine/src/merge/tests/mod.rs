//! The rules by example, and the properties that hold for every patch.

mod env;
mod lists;
mod maps;
mod operations;
mod properties;
mod slips;

use serde_json::Value as Json;

use super::{Layer, finish, json_patch, strategic};
use crate::doc::{Node, Reason, Report, Session};
use crate::schema::Schemas;
use crate::yaml;

struct Merged {
    object: Node,
    reports: Vec<Report>,
    session: Session,
}

fn merge_with(schemas: &Schemas, base: &str, patches: &[&str]) -> Merged {
    merge_in(Session::default(), schemas, base, patches)
}

fn merge_in(mut session: Session, schemas: &Schemas, base: &str, patches: &[&str]) -> Merged {
    let mut layer = Layer::default();
    let mut object = yaml::load("base", base.as_bytes(), &mut session)
        .unwrap()
        .remove(0);
    for patch in patches {
        let patch = yaml::load("patch", patch.as_bytes(), &mut session)
            .unwrap()
            .remove(0);
        if patch.as_seq().is_some() {
            json_patch(
                &mut object,
                &patch,
                &mut layer,
                schemas,
                &mut session,
                &mut |_, _, _, _| {},
            );
        } else {
            strategic(&mut object, &patch, &mut layer, schemas, &mut session);
        }
    }
    let object = finish(&object, schemas, &mut session).unwrap_or(object);
    Merged {
        object,
        reports: session.reports(false),
        session,
    }
}

fn merge(base: &str, patches: &[&str]) -> Merged {
    merge_with(&Schemas::default(), base, patches)
}

/// Merges two specs of one kind.
fn merge_spec(kind: &str, base: &str, patch: &str) -> Merged {
    merge(&object(kind, base), &[&format!("spec: {patch}")])
}

fn object(kind: &str, spec: &str) -> String {
    let api_version = match kind {
        "Pod" | "Service" | "PersistentVolume" => "v1",
        "Deployment" => "apps/v1",
        "HorizontalPodAutoscaler" => "autoscaling/v2",
        "ValidatingAdmissionPolicy" | "ValidatingAdmissionPolicyBinding" => {
            "admissionregistration.k8s.io/v1"
        }
        "Ingress" => "networking.k8s.io/v1",
        _ => "example.com/v1",
    };
    format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: web}}\nspec: {spec}")
}

fn data(text: &str) -> Json {
    yaml::load("", text.as_bytes(), &mut Session::default()).unwrap()[0].to_json()
}

impl Merged {
    fn reasons(&self) -> Vec<Reason> {
        self.reports.iter().map(|report| report.reason).collect()
    }

    #[track_caller]
    fn gives(&self, spec: &str, reasons: &[Reason]) {
        assert_eq!(self.reasons(), reasons, "{:#?}", self.reports);
        assert!(!self.session.has_errors(), "{:#?}", self.reports);
        assert_eq!(self.object.to_json()["spec"], data(spec));
    }

    #[track_caller]
    fn reports(&self, reason: Reason, mention: &str) {
        assert_eq!(self.reasons(), [reason], "{:#?}", self.reports);
        let text = format!("{}\n{}", self.reports[0].message, self.reports[0].hint);
        assert!(text.contains(mention), "{text}");
    }
}
