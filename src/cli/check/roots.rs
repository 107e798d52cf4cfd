//! Finds the kustomizations, Overlay files and CRDs below a path.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern, PatternError};
use lamina_engine::doc::{Node, Session};
use lamina_engine::files::{Disk, Location};
use lamina_engine::kustomize::unlisted;
use lamina_engine::render::{is_kustomization, is_misnamed_kustomization, is_overlay};
use lamina_engine::schema::Pool;
use lamina_engine::yaml;
use walkdir::WalkDir;

use crate::cli::Failure;
use crate::cli::since::{Side, Since};

const OVERLAY_WORDS: [&str; 2] = ["Overlay", "lamina.dev/"];

#[derive(Clone, Default, clap::Args)]
#[group(id = "search")]
pub struct Args {
    /// Do not search this file or directory: a path, or a name at any depth, in which `*` and `**`
    /// may stand; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    exclude: Vec<Pattern>,
}

fn pattern(text: &str) -> Result<Pattern, PatternError> {
    match text.trim_end_matches('/') {
        name if !name.contains('/') => Pattern::new(&format!("**/{name}")),
        path => Pattern::new(&plain(Path::new(path)).to_string_lossy()),
    }
}

pub fn plain(path: &Path) -> PathBuf {
    path.components()
        .filter(|it| *it != Component::CurDir)
        .collect()
}

impl Args {
    fn admits(&self, path: &Path, searched: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // A chart's templates are no YAML until Helm has filled them in.
        let is_chart_templates = name == "templates" && path.with_file_name("Chart.yaml").exists();
        let is_hidden = path != searched && (name.starts_with('.') || is_chart_templates);
        !is_hidden && !self.excludes(path, searched)
    }

    /// A pattern may start where the command runs, at the path that is searched, or at `/`.
    fn excludes(&self, path: &Path, searched: &Path) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        self.exclude.iter().any(|pattern| {
            let fits = |path: &Path| pattern.matches_path_with(path, options);
            fits(&plain(path))
                || path.strip_prefix(searched).is_ok_and(fits)
                || std::path::absolute(path)
                    .is_ok_and(|it| fits(&it) && !pattern.as_str().starts_with('*'))
        })
    }
}

#[derive(Default)]
pub struct Found {
    pub roots: BTreeSet<PathBuf>,
    pub crds: Pool,
    /// The files that are named as manifests are, whatever is in them.
    pub manifests: Vec<PathBuf>,
}

impl Found {
    pub fn search(&mut self, path: &Path, args: &Args) -> Result<(), Failure> {
        Disk::open(path)?;
        let is_searched = |entry: &walkdir::DirEntry| args.admits(entry.path(), path);
        let walk = WalkDir::new(path).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(is_searched) {
            self.look_at(&entry?.into_path(), &Side::Now);
        }
        Ok(())
    }

    /// The roots that a search would have found then. Only the files that differ are read again, and
    /// only those are its `manifests`.
    pub fn at(&self, since: &Since, paths: &[PathBuf], args: &Args) -> Self {
        let is_root = |it: Location| {
            let names = || it.list().unwrap_or_default();
            !it.is_dir() || names().iter().any(|name| is_kustomization(name))
        };
        let kept = self
            .roots
            .iter()
            .filter(|it| since.side.open(it).is_ok_and(is_root));
        let mut then = Self {
            roots: kept.cloned().collect(),
            ..Self::default()
        };
        for (path, real) in paths
            .iter()
            .filter_map(|it| Some((it, since.side.real(it)?)))
        {
            for inside in since
                .changed
                .iter()
                .filter_map(|it| it.strip_prefix(&real).ok())
            {
                let file = PathBuf::from_iter(path.components().chain(inside.components()));
                let mut way = file.ancestors().take(inside.components().count() + 1);
                if way.all(|it| args.admits(it, path)) {
                    then.look_at(&file, &since.side);
                }
            }
        }
        then
    }

    fn look_at(&mut self, file: &Path, side: &Side) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let dir = || PathBuf::from_iter(file.with_file_name(".").components());
        let holds = |word, is_wanted: fn(&Node) -> bool| {
            read(file, side, &[word]).is_ok_and(|documents| documents.iter().any(is_wanted))
        };
        if is_kustomization(&name) {
            // A Component is only half of something, and is checked wherever it is used.
            if !holds("Component", |it| it.str_at(&["kind"]) == Some("Component")) {
                self.roots.insert(dir());
            }
            return;
        }
        // The render of its directory says what is wrong with the name.
        if is_misnamed_kustomization(&name)
            && holds("resources", |it| it.get("resources").is_some())
        {
            self.roots.insert(dir());
        }
        let is_manifest = [".yaml", ".yml", ".json"]
            .iter()
            .any(|ending| name.to_lowercase().ends_with(ending));
        if !is_manifest {
            return;
        }
        self.manifests.push(file.to_owned());
        let [kind, group] = OVERLAY_WORDS;
        let has_overlay = match read(file, side, &[kind, group, "CustomResourceDefinition"]) {
            Ok(documents) => {
                let has_overlay = documents.iter().any(is_whole_overlay);
                let shown = file.to_string_lossy();
                for object in unlisted(documents) {
                    self.crds.add(&shown, &object);
                }
                has_overlay
            }
            Err(text) => OVERLAY_WORDS.iter().all(|word| text.contains(word)),
        };
        if has_overlay {
            self.roots.insert(file.to_owned());
        }
    }
}

/// Also if it looks like a manifest, and doesn't parse.
pub fn has_objects(file: &Path, side: &Side) -> bool {
    let is_object = |it: &Node| it.get("kind").is_some() && it.at(&["metadata", "name"]).is_some();
    read(file, side, &["apiVersion"]).map_or(true, |it| unlisted(it).iter().any(is_object))
}

fn is_whole_overlay(document: &Node) -> bool {
    is_overlay(document) && document.get("$patch").is_none()
}

/// The file's documents, or its text if that doesn't parse. One with none of `words`, as most are,
/// is not parsed, and counts as empty.
fn read(file: &Path, side: &Side, words: &[&str]) -> Result<Vec<Node>, String> {
    let mut session = Session::default();
    let bytes = side
        .open(file)
        .ok()
        .filter(|it| !it.files().is_disk() || file.is_file())
        .and_then(|it| it.read().ok());
    let Some(source) = bytes.and_then(|bytes| yaml::read("", &bytes, &mut session).ok()) else {
        return Ok(Vec::new());
    };
    let text = session.sources.text(source);
    if !words.iter().any(|word| text.contains(word)) {
        return Ok(Vec::new());
    }
    yaml::parse(source, &mut session).map_err(|_| text.to_string())
}
