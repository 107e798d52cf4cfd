//! `lamina explain` of an object that was read, and is not in the render.

use super::assert_says;
use crate::support::Tree;

#[test]
fn explain_names_the_line_that_removed_an_object() {
    let base = "{apiVersion: v1, kind: Service, metadata: {name: debug}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}}
---
{apiVersion: v1, kind: Pod, metadata: {name: probe}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: values
  annotations: {config.kubernetes.io/local-config: 'true'}
";
    let prod = "resources: [../base]
namePrefix: prod-
namespace: prod
patches:
- path: drop.yaml
- target: {kind: Pod}
  patch: '{$patch: delete}'
";
    let drop = "apiVersion: v1\nkind: Service\nmetadata: {name: debug}\n$patch: delete\n";
    let tree = Tree::new([
        ("base/kustomization.yaml", "resources: [all.yaml]"),
        ("base/all.yaml", base),
        ("prod/kustomization.yaml", prod),
        ("prod/drop.yaml", drop),
    ]);
    let deleted = "Service/debug was deleted by the patch at prod/drop.yaml:4";
    for (object, advice) in [
        ("svc/debug", deleted),
        ("Service/prod/prod-debug spec.ports", deleted),
        (
            "pod/probe",
            "deleted by the patch at prod/kustomization.yaml:7",
        ),
        ("cm/values", "marked as local-config at base/all.yaml:11"),
        ("cm/debug", "it has Service/prod/prod-web"),
    ] {
        assert_says(&tree.run(&format!("explain prod {object}")), 2, &[advice]);
    }
}
