//! From a run of `helm template` to objects, and the run for a `helm` base.

use std::ffi::OsString;

use super::helm::option;
use super::helm_made_up::{compare, quotes_a_value};
use super::helm_process::{Helm, Run, failed};
use crate::doc::{Node, ObjectId, Origin};
use crate::files::{Location, Scratch};
use crate::kustomize::fields::{Fields, invalid};
use crate::kustomize::loader::Loader;
use crate::kustomize::resource::Objects;
use crate::yaml;

pub struct Values {
    pub json: serde_json::Value,
    pub is_secret: bool,
}

impl<'a> Loader<'a> {
    /// The objects of the chart in `files`, as `source`, a base's `helm` or `chart`, asks.
    pub fn release(
        &mut self,
        source: &Fields,
        files: &Location,
        values: Values,
    ) -> Option<Objects> {
        let (at, own) = (source.origin, Helm::default());
        let helm = match self.settings.helm {
            None if !self.session.is_live => &own,
            _ => self.helm(at)?,
        };
        let manifest = self.chart_file(files, "Chart.yaml", at)?;
        let Some(own_name) = manifest.str_at(&["name"]) else {
            return self.fail(invalid(
                at,
                format!("{files} has no Chart.yaml with a name"),
            ));
        };
        let name = source
            .text("chart")
            .given()
            .map_or(own_name.into(), |it| it.text);
        let work = self.check(Scratch::new().map_err(|error| failed(at, &error)))?;
        let chart = work.path().join("chart");
        self.copy_tree(files, &chart, at)?;
        self.add_dependencies(files, &manifest, &chart, at)?;
        let mut arguments = Vec::from(
            ["template", "--values=-", "--include-crds", "--skip-tests"].map(OsString::from),
        );
        arguments.extend(
            helm.kube_version
                .iter()
                .map(|it| option("kube-version", it)),
        );
        arguments.extend(
            helm.api_versions
                .iter()
                .map(|it| option("api-versions", it)),
        );
        let namespace = Some(&*self.chart_namespace).filter(|it| !it.is_empty());
        arguments.extend(namespace.map(|it| option("namespace", it)));
        let release = source
            .text("releaseName")
            .given()
            .map_or(name.clone(), |it| it.text);
        arguments.extend(["--".into(), release.to_string().into(), chart.into()]);
        let run = Run {
            helm,
            at,
            work: work.path(),
            config_home: None,
            is_trusted: false,
            values: Some(values),
        };
        self.template(&run, &name, &arguments)
    }

    pub(super) fn helm(&mut self, at: Origin) -> Option<&'a Helm> {
        self.session.wants_helm = true;
        self.settings.helm.or_else(|| {
            let message = "Helm charts are rendered only with `--enable-helm`";
            // A command renders a live Overlay too.
            let hint = match self.session.is_live {
                true => "pass it to the command; the controller's chart has `enableHelm` for it",
                false => "pass `--enable-helm`, or commit the rendered chart",
            };
            self.fail(invalid(at, message).with_hint(hint))
        })
    }

    /// For an Overlay Helm runs twice, which shows the values that the chart makes up.
    pub(super) fn template(
        &mut self,
        run: &Run,
        name: &str,
        arguments: &[OsString],
    ) -> Option<Objects> {
        let output = self.check(run.helm(arguments))?;
        let documents = self.output(run, name, &output)?;
        if self.finds_made_up
            && let again = self.check(run.helm(arguments))?
            && again != output
        {
            let others = self.output(run, name, &again)?;
            let mut made_up = Vec::new();
            let mut verdict = (documents.len() == others.len())
                .then_some(())
                .ok_or(run.at);
            for (first, second) in documents.iter().zip(&others) {
                // Helm's tests, which are never applied, often have a random name.
                let hook = first.str_at(&["metadata", "annotations", "helm.sh/hook"]);
                if hook.is_none() && ObjectId::of(first) != ObjectId::of(second) {
                    verdict = Err(first.origin);
                } else if hook.is_none_or(|it| !it.starts_with("test")) {
                    verdict = verdict.and(compare(first, second, &mut made_up));
                }
            }
            if let Err(at) = verdict {
                let conflict = invalid(
                    at,
                    format!("the chart {name} makes other objects or fields at each run"),
                );
                return self.fail(conflict.with_hint("set the value that the chart makes up"));
            }
            let values = run.values.iter().map(|it| &it.json);
            let is_mixed =
                |pair: &&(&Node, &Node)| values.clone().any(|it| quotes_a_value(**pair, it));
            if let Some((field, _)) = made_up.iter().find(is_mixed) {
                let message = format!(
                    "the chart {name} puts one of your values and one that it makes up in this field, so it can be neither kept nor updated"
                );
                let conflict = invalid(field.origin, message);
                return self.fail(conflict.with_hint("set the value that the chart makes up"));
            }
            (self.shared.made_up).extend(made_up.iter().map(|it| it.0.origin));
        }
        Some(self.objects_from(documents, Default::default()))
    }

    fn output(&mut self, run: &Run, name: &str, text: &[u8]) -> Option<Vec<Node>> {
        let source = self.add_source(&format!("helm template {name}"), text, run.is_secret())?;
        let documents = yaml::parse(source, self.session);
        self.check(documents)
    }
}
