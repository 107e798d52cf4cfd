//! Finds the kustomizations and Overlay files below a path.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::cli::Failure;
use crate::doc::{Node, Session};
use crate::files::Disk;
use crate::render::is_kustomization;
use crate::yaml;

pub fn find(path: &Path, roots: &mut BTreeSet<PathBuf>) -> Result<(), Failure> {
    Disk::open(path)?;
    let is_searched = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        // A chart's templates are no YAML until Helm has filled them in.
        let is_chart_templates =
            name == "templates" && entry.path().with_file_name("Chart.yaml").exists();
        entry.depth() == 0 || !(name.starts_with('.') || is_chart_templates)
    };
    for entry in WalkDir::new(path).into_iter().filter_entry(is_searched) {
        let file = entry?.into_path();
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_manifest = [".yaml", ".yml", ".json"]
            .iter()
            .any(|ending| name.ends_with(ending));
        if is_kustomization(&name) {
            // A Component is only half of something, and is checked wherever it is used.
            if !holds(&file, "Component", "kustomize.config.k8s.io/", false) {
                roots.insert(file.with_file_name(".").components().collect());
            }
        } else if is_manifest && holds(&file, "Overlay", "lamina.dev/", true) {
            roots.insert(file);
        }
    }
    Ok(())
}

/// Whether the file has an object of this kind, or `if_broken` if it seems to but doesn't parse.
fn holds(file: &Path, kind: &str, group: &str, if_broken: bool) -> bool {
    let is_small =
        fs::metadata(file).is_ok_and(|it| it.is_file() && it.len() <= yaml::MAX_FILE_BYTES as u64);
    let mut session = Session::default();
    let bytes = is_small.then(|| fs::read(file).ok()).flatten();
    let Some(source) = bytes.and_then(|bytes| yaml::read("", &bytes, &mut session).ok()) else {
        return false;
    };
    let text = session.sources.text(source);
    let is_wanted = |object: &Node| {
        object.str_at(&["kind"]) == Some(kind)
            && object.get("$patch").is_none()
            && object
                .str_at(&["apiVersion"])
                .is_none_or(|it| it.starts_with(group))
    };
    text.contains(kind)
        && yaml::parse(source, &mut session)
            .map_or(if_broken && text.contains(group), |documents| {
                documents.iter().any(is_wanted)
            })
}
