//! Finds the kustomizations and Overlay files below a path.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::cli::Failure;
use crate::doc::{Node, Session};
use crate::files::Disk;
use crate::render::{is_kustomization, is_overlay};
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
            .any(|ending| name.to_lowercase().ends_with(ending));
        if is_kustomization(&name) {
            // A Component is only half of something, and is checked wherever it is used.
            if !holds(&file, &["Component"], is_component, false) {
                roots.insert(file.with_file_name(".").components().collect());
            }
        } else if is_manifest && holds(&file, &["Overlay", "lamina.dev/"], is_whole_overlay, true) {
            roots.insert(file);
        }
    }
    Ok(())
}

fn is_component(document: &Node) -> bool {
    document.str_at(&["kind"]) == Some("Component")
}

fn is_whole_overlay(document: &Node) -> bool {
    is_overlay(document) && document.get("$patch").is_none()
}

/// Whether the file has such a document, or `if_broken` if it doesn't parse and has all of `words`.
/// One with none of them, as most are, is not parsed.
fn holds(file: &Path, words: &[&str], is_wanted: fn(&Node) -> bool, if_broken: bool) -> bool {
    let mut session = Session::default();
    let bytes = Disk::open(file)
        .ok()
        .filter(|_| file.is_file())
        .and_then(|it| it.read().ok());
    let Some(source) = bytes.and_then(|bytes| yaml::read("", &bytes, &mut session).ok()) else {
        return false;
    };
    let text = session.sources.text(source);
    let has = |word: &&str| text.contains(word);
    words.iter().any(has)
        && match yaml::parse(source, &mut session) {
            Ok(documents) => documents.iter().any(is_wanted),
            Err(_) => if_broken && words.iter().all(has),
        }
}
