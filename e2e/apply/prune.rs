//! Pruning deletes only what is ours, has really left the render, and holds no data.

use serde_json::{Value, json};

use super::fixtures::*;
use crate::support::Test;

fn stays() -> Value {
    config_map("stays", json!({}))
}

#[test]
fn nothing_is_pruned_until_the_whole_render_is_applied() {
    let t = Test::new("prune");
    t.roll_out(&[&stays(), &config_map("leaves", json!({}))], json!({}));
    let overlay = t.expect_refusal(
        &[&stays(), &service(json!([{"port": 70000}]))],
        json!({}),
        "ApplyFailed",
    );
    assert_eq!(inventory(&overlay).len(), 2);
    t.get("configmap/leaves");

    let overlay = t.roll_out(&[&stays()], json!({}));
    assert_eq!(t.try_get("configmap/leaves"), None);
    assert_eq!(inventory(&overlay), [format!("{}_stays__ConfigMap", t.ns)]);
}

#[test]
fn an_object_that_another_program_made_stays_while_that_has_something_in_it() {
    let t = Test::new("prune-shared");
    let (theirs, ours) = (json!({"theirs": "1"}), json!({"ours": "1"}));
    let insists = json!({"lamina.dev/prune": "enabled"});
    let pairs = [
        (
            config_map("extended", theirs.clone()),
            config_map("extended", ours.clone()),
        ),
        (
            config_map("copied", ours.clone()),
            config_map("copied", ours.clone()),
        ),
        (
            config_map("unwanted", theirs.clone()),
            with(
                &config_map("unwanted", ours.clone()),
                "/metadata/annotations",
                insists,
            ),
        ),
        // Its maker holds the defaults too.
        (deployment(), deployment()),
    ];
    for (made, _) in &pairs {
        let file = t.write("made.json", &made.to_string());
        let created = t.kubectl([
            "create",
            "--field-manager=operator",
            "-f",
            file.to_str().unwrap(),
        ]);
        assert!(created.stdout.contains("created"), "{}", created.stderr);
    }
    let (stays, visited) = (stays(), config_map("visited", ours));
    let all = Vec::from_iter(
        pairs
            .iter()
            .map(|(_, rendered)| rendered)
            .chain([&stays, &visited]),
    );
    t.roll_out(&all, json!({}));
    t.patch_as("operator", "configmap/visited", json!({"data": theirs}));

    t.roll_out(&[&stays], json!({}));
    let extended = t.get("configmap/extended");
    assert_eq!(extended["data"], json!({"theirs": "1", "ours": "1"}));
    assert_eq!(extended["metadata"]["labels"], Value::Null);
    for gone in [
        "configmap/copied",
        "configmap/unwanted",
        "configmap/visited",
        "deployment/web",
    ] {
        assert_eq!(t.try_get(gone), None, "{gone}");
    }
}

#[test]
fn a_shared_object_is_not_replaced_and_stays_shared_when_another_overlay_takes_it() {
    let t = Test::new("shared-taken");
    let frozen = |data| with(&config_map("theirs", data), "/immutable", json!(true));
    t.apply_as("kubectl-expose", frozen(json!({"theirs": "1"})));
    t.want_in("first", &[&frozen(json!({}))], json!({}));
    t.wait_ready("first");
    let fields = json!({"adoptFrom": [format!("lamina/{}/first", t.ns)], "recreate": true});
    t.roll_out(&[&stays(), &frozen(json!({}))], fields.clone());
    t.delete("overlay/first");
    t.wait_gone("overlay/first");

    let changed = frozen(json!({"ours": "1"}));
    let refused = t.expect_refusal(&[&stays(), &changed], fields, "ImmutableField");
    assert_says(&refused, &["another program made it"]);
    t.roll_out(&[&stays()], json!({}));
    assert_eq!(t.field("configmap/theirs", "/data"), json!({"theirs": "1"}));
}

#[test]
fn a_change_of_api_version_is_no_removal() {
    let t = Test::new("api-version");
    let scaler = |version| {
        let spec = json!({"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}});
        json!({"apiVersion": version, "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec})
    };
    t.roll_out(&[&scaler("autoscaling/v1")], json!({}));
    let uid = t.uid("hpa/web");
    let overlay = t.roll_out(&[&scaler("autoscaling/v2")], json!({}));
    assert_eq!(t.uid("hpa/web"), uid);
    assert_eq!(overlay["status"]["inventory"]["entries"][0]["v"], "v2");
}

#[test]
fn what_holds_data_or_is_protected_is_released_with_all_its_fields() {
    let t = privileged("kept");
    let annotated = |object: &Value, key: &str, value: &str| {
        with(object, "/metadata/annotations", json!({key: value}))
    };
    let claim = |name| {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
    };
    let objects = [
        &stays(),
        &namespace("$NS-app"),
        &widget_crd(json!({})),
        &claim("data"),
        &annotated(&claim("scratch"), "lamina.dev/prune", "enabled"),
        &annotated(
            &config_map("ours", json!({"a": "1"})),
            "lamina.dev/prune",
            "disabled",
        ),
        &annotated(
            &config_map("fluxs", json!({})),
            "kustomize.toolkit.fluxcd.io/prune",
            "disabled",
        ),
    ];
    t.roll_out(&objects, as_admin());
    assert_eq!(inventory(&t.roll_out(&[&stays()], as_admin())).len(), 1);
    t.wait_gone("pvc/scratch");
    for object in [
        "namespace/$NS-app",
        "crd/widgets.$NS.example.com",
        "pvc/data",
        "configmap/ours",
        "configmap/fluxs",
    ] {
        let metadata = t.field(object, "/metadata");
        assert_eq!(
            (
                &metadata["deletionTimestamp"],
                &metadata["labels"]["lamina.dev/name"]
            ),
            (&Value::Null, &Value::Null),
            "{object}"
        );
    }
    assert_eq!(t.field("configmap/ours", "/data"), json!({"a": "1"}));
}

#[test]
fn an_object_that_somebody_else_made_under_the_same_name_is_not_deleted() {
    let t = Test::new("replaced");
    let options = || json!({"drift": "Ignore"});
    t.roll_out(&[&stays(), &config_map("reused", json!({}))], options());
    t.delete("configmap/reused");
    let theirs = t.apply(config_map("reused", json!({"theirs": "1"})));
    assert_eq!(inventory(&t.roll_out(&[&stays()], options())).len(), 1);
    assert_eq!(t.get("configmap/reused"), theirs);
}

#[test]
fn an_object_whose_version_is_no_longer_served_is_still_deleted() {
    let t = privileged("unserved-version");
    let versions = |served| {
        json!([
            with(&widget_version("v1", json!({})), "/served", json!(served)),
            widget_version("v2", json!({}))
        ])
    };
    t.apply(with(
        &widget_crd(json!({})),
        "/spec/versions",
        versions(true),
    ));
    t.roll_out(&[&stays(), &widget(json!({}))], as_admin());
    t.apply(with(
        &widget_crd(json!({})),
        "/spec/versions",
        versions(false),
    ));
    let status = |version: &str| {
        let path = format!(
            "/apis/{0}.example.com/{version}/namespaces/{0}/widgets/w",
            t.ns
        );
        t.cluster().request("GET", &path, &Value::Null).0
    };
    t.wait_until("v1 to go", || {
        ((status("v1"), status("v2")) == (404, 200)).then_some(())
    });
    t.roll_out(&[&stays()], as_admin());
    assert_eq!(status("v2"), 404);
}

#[test]
fn an_object_whose_crd_is_gone_leaves_the_inventory() {
    let t = privileged("gone-kind");
    t.apply(widget_crd(json!({})));
    t.roll_out(&[&stays(), &widget(json!({}))], as_admin());
    t.delete("crd/widgets.$NS.example.com");
    t.wait_gone("crd/widgets.$NS.example.com");
    assert_eq!(inventory(&t.roll_out(&[&stays()], as_admin())).len(), 1);
}

#[test]
fn a_label_protects_as_the_annotation_does() {
    let t = Test::new("marked");
    let labels = json!({"lamina.dev/prune": "disabled"});
    let marked = with(
        &config_map("marked", json!({})),
        "/metadata/labels",
        labels.clone(),
    );
    t.roll_out(&[&stays(), &marked], json!({}));
    assert_eq!(inventory(&t.roll_out(&[&stays()], json!({}))).len(), 1);
    assert_eq!(t.field("configmap/marked", "/metadata/labels"), labels);
}

#[test]
fn the_accounts_own_binding_is_deleted_after_all_that_it_takes_to_delete() {
    let t = Test::new("own-binding");
    let rbac = |kind, name| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": name}});
    let account =
        |name| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}});
    let binding = |name, kind, role| {
        let mut binding = rbac("RoleBinding", name);
        binding["roleRef"] =
            json!({"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role});
        binding["subjects"] = json!([{"kind": "ServiceAccount", "name": name, "namespace": "$NS"}]);
        binding
    };
    let (deployer, rights) = (
        account("deployer"),
        binding("deployer", "ClusterRole", "cluster-admin"),
    );
    t.kubectl_apply(&[&deployer, &rights]);
    let objects = [
        &stays(),
        &deployer,
        &rights,
        &account("app"),
        &rbac("Role", "app"),
        &binding("app", "Role", "app"),
    ];
    t.roll_out(
        &objects,
        json!({"serviceAccountName": "deployer", "deletionPolicy": "Delete"}),
    );
    t.delete("overlay/shop");
    t.wait_gone("overlay/shop");
    for object in [
        "configmap/stays",
        "serviceaccount/app",
        "role/app",
        "rolebinding/app",
        "serviceaccount/deployer",
        "rolebinding/deployer",
    ] {
        assert_eq!(t.try_get(object), None, "{object}");
    }
}
