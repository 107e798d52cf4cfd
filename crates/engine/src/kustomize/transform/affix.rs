//! `namePrefix` and `nameSuffix`.

use super::{OwnSpecs, Run, Transform, change_texts, specs_for};

use crate::kustomize::fields::Word;
use crate::kustomize::id::Gvk;
use crate::kustomize::resource::Cause;
use crate::kustomize::rules::Purpose;
use crate::kustomize::set::Resources;
use crate::kustomize::shared::weight;
use crate::kustomize::{field_spec, tables};

/// Kinds whose names mean something to Kubernetes.
const FIXED_NAMES: [Gvk; 3] = [
    Gvk::fixed("", "", "CustomResourceDefinition"),
    Gvk::fixed("", "", "Namespace"),
    Gvk::fixed("apiregistration.k8s.io", "", "APIService"),
];

pub struct Affix {
    text: Word,
    is_prefix: bool,
    specs: OwnSpecs,
}

impl Affix {
    pub fn prefix(text: Word, specs: OwnSpecs) -> Self {
        Self {
            text,
            is_prefix: true,
            specs,
        }
    }

    pub fn suffix(text: Word, specs: OwnSpecs) -> Self {
        Self {
            text,
            is_prefix: false,
            specs,
        }
    }
}

impl Transform for Affix {
    fn apply(&self, resources: &mut Resources, run: &mut Run) {
        let (step, purpose) = if self.is_prefix {
            ("namePrefix", Purpose::Prefix)
        } else {
            ("nameSuffix", Purpose::Suffix)
        };
        let at = self.text.origin;
        if !run.may_add(weight(&self.text.node()), resources.iter().count(), at) {
            return;
        }
        let all = specs_for(&self.specs, &tables::NAME, run.rules, purpose);

        for resource in resources.iter_mut() {
            let gvk = &resource.first_id().gvk;
            if FIXED_NAMES.iter().any(|fixed| fixed.selects(gvk)) {
                continue;
            }
            let specs = field_spec::for_kind(&[&all], gvk);
            if specs.iter().any(|spec| spec.path == "metadata/name") {
                resource.remember_id();
                let added = if self.is_prefix {
                    &mut resource.prefixes
                } else {
                    &mut resource.suffixes
                };
                added.reserve_exact(1);
                added.push(self.text.text.clone());
            }
            let affixed = |old: &str| match self.is_prefix {
                true => [&self.text, old].concat(),
                false => [old, &self.text].concat(),
            };
            change_texts(resource, Cause::new(step, at), &specs, run.session, affixed);
        }
    }
}
