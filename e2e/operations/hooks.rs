//! The examples, and the commands that the pre-commit hooks and the CI example run on a repository.

use std::fs;
use std::path::Path;

use super::read;
use crate::support::{Output, project_file, run, tool, yaml};

fn run_line(line: &str, directory: &Path) -> Output {
    let arguments = line.strip_prefix("lamina ").expect(line).split(' ');
    run(tool("lamina").args(arguments).current_dir(directory))
}

/// The examples, with a patch that names a Service that is not there.
fn broken_examples() -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    run(tool("cp")
        .arg("-R")
        .arg(project_file("examples/shop"))
        .arg(copy.path()))
    .ok();
    let patch = read("examples/shop/prod/web.yaml");
    let patch = patch.replace(
        "Service\nmetadata:\n  name: web",
        "Service\nmetadata:\n  name: wbe",
    );
    fs::write(copy.path().join("shop/prod/web.yaml"), patch).unwrap();
    copy
}

#[test]
fn the_pre_commit_hooks_pass_the_examples_and_stop_a_broken_patch() {
    let broken = broken_examples();
    for hook in yaml(&read(".pre-commit-hooks.yaml"))[0].as_array().unwrap() {
        let line = format!(
            "{} {}",
            hook["entry"].as_str().unwrap(),
            hook["args"][0].as_str().unwrap()
        );
        run_line(&line, &project_file("examples")).ok();
        let output = run_line(&line, broken.path());
        assert!(
            output.code == 1 && output.stderr.contains("shop/prod/web.yaml:"),
            "{output:?}"
        );
    }
}

#[test]
fn the_ci_example_annotates_the_line_at_fault() {
    let workflow = &yaml(&read("examples/ci/github.yaml"))[0];
    let step = workflow["jobs"]["lamina"]["steps"]
        .as_array()
        .unwrap()
        .last()
        .unwrap();
    let output = run_line(step["run"].as_str().unwrap(), broken_examples().path());
    assert_eq!(output.code, 1);
    assert!(
        output
            .stderr
            .contains("::error file=shop/prod/web.yaml,line="),
        "{output:?}"
    );
}

#[test]
fn the_ci_example_and_the_documented_hook_arguments_stop_a_misspelt_field() {
    let tree = tempfile::tempdir().unwrap();
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {}}";
    let patch = pod.replace("{}", "{hostnmae: a}");
    let kustomization = format!("{{resources: [a.yaml], patches: [{{patch: '{patch}'}}]}}");
    fs::write(tree.path().join("a.yaml"), pod).unwrap();
    fs::write(tree.path().join("kustomization.yaml"), kustomization).unwrap();
    let after = |file, start: &str| read(file).rsplit_once(start).unwrap().1.to_owned();
    let step = after("examples/ci/github.yaml", "run: ");
    let arguments = after("docs/install.md", "`args: [");
    let arguments = arguments.split(']').next().unwrap().replace(',', "");
    for line in [step.trim(), &format!("lamina check {arguments}")] {
        let output = run_line(line, tree.path());
        assert!(
            output.code == 1 && output.stderr.contains("hostname"),
            "{output:?}"
        );
        run_line(line, &project_file("examples/shop")).ok();
    }
}

#[test]
fn the_shop_example_moves_one_port_of_a_pair() {
    let objects = yaml(&run_line("lamina render examples/shop/prod", &project_file("")).ok());
    let service = objects
        .iter()
        .find(|object| object["kind"] == "Service")
        .unwrap();
    let expected = "
- {name: https, port: 443, protocol: TCP, targetPort: https}
- {name: quic, port: 8443, protocol: UDP, targetPort: quic}";
    assert_eq!(service["spec"]["ports"], yaml(expected)[0]);
}
