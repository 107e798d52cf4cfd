//! Renders an Overlay for a check: from the checkout, and without the cluster.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use lamina_engine::doc::{Node, Report};
use lamina_engine::files::Location;
use lamina_engine::render::{self, Data, DataKind, Gaps, Host, HostError, Outcome, Slot};
use serde_json::Value;

use super::checkout::Checkouts;
use super::held::Held;
use super::limits;
use crate::cli::Failure;
use crate::cli::input::Renderer;
use crate::cli::since::Side;

struct CheckHost<'a> {
    root: &'a Path,
    renderer: &'a Renderer,
    checkouts: &'a Checkouts,
    gaps: Gaps,
    fetched: RefCell<Vec<Location>>,
    remote_bases: RefCell<HashSet<String>>,
    /// The top of the checkout, once a source has been read from it.
    checkout: RefCell<Option<Location>>,
}

/// The render of a tree or of one Overlay.
#[derive(Default)]
pub struct Rendered {
    pub outcome: Outcome,
    /// The Overlay itself. Its origins are in the outcome's sources.
    pub overlay: Option<Node>,
    /// What could not be looked at, in words that follow the Overlay's name.
    pub gap: Option<String>,
}

impl From<Outcome> for Rendered {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            ..Self::default()
        }
    }
}

/// What a render read of the things that can be roots.
#[derive(Default)]
pub struct Uses {
    /// The real paths of directories and files.
    pub paths: Vec<PathBuf>,
    /// Otherwise the render had nothing to say of them.
    pub is_merged: bool,
}

impl Uses {
    /// Leaves only the local directories and files in the outcome.
    pub fn of(
        outcome: &mut Outcome,
        file_names: &HashSet<&str>,
        side: &Side,
        is_local: impl Fn(&Location) -> bool,
    ) -> Self {
        outcome.directories.retain(&is_local);
        outcome.files.retain(&is_local);
        let files = (outcome.files.iter()).filter(|it| file_names.contains(it.name()));
        let local = outcome.directories.iter().chain(files);
        Self {
            paths: local
                .filter_map(|it| side.real(Path::new(&it.to_string())))
                .collect(),
            is_merged: outcome.unavailable.is_none(),
        }
    }
}

/// Where in the repository an Overlay was found.
pub struct Place<'a> {
    pub root: &'a Path,
    /// Those of all roots.
    pub file_names: &'a HashSet<&'a str>,
}

pub fn render_overlay(
    overlay: &Node,
    held: &Held,
    place: &Place,
    renderer: &Renderer,
    checkouts: &Checkouts,
) -> Result<(Rendered, Uses), Failure> {
    let host = CheckHost {
        root: place.root,
        renderer,
        checkouts,
        gaps: Gaps::default(),
        fetched: RefCell::default(),
        remote_bases: RefCell::default(),
        checkout: RefCell::default(),
    };
    let mut outcome = render::render(held.input(overlay), &renderer.options, &host);
    let checkout = host.checkout.take();
    let is_local = |it: &Location| checkout.as_ref().is_some_and(|top| top.contains(it));
    let uses = Uses::of(&mut outcome, place.file_names, &checkouts.side, is_local);

    let file = held.sources.file(overlay.origin);
    let file = file.unwrap_or_default();
    for report in outcome
        .reports
        .iter_mut()
        .filter(|it| host.is_fetched(it, &file))
    {
        let note = format!("this is in a source of {file} as it was fetched, not in this checkout");
        report.hint = format!("{}\n{note}", report.hint).trim_start().to_owned();
    }
    let excess = limits::excess(overlay, &outcome, host.remote_bases.borrow().len());
    outcome.reports.splice(..0, outcome.report(excess));

    let gap = if let Some(error) = &outcome.unavailable {
        let cause = outcome.secrets.mask(&error.0);
        if !host.gaps.is_excused(error) {
            return Err(cause.into());
        }
        Some(format!("was not merged: {cause}"))
    } else {
        let lacking = host.gaps.into_values();
        (!lacking.is_empty()).then(|| format!("was merged without {}", lacking.join(" and ")))
    };
    let rendered = Rendered {
        outcome,
        overlay: Some(overlay.clone()),
        gap,
    };
    Ok((rendered, uses))
}

fn top_of(source: &Location) -> Option<Location> {
    std::iter::successors(Some(source.clone()), Location::parent).last()
}

impl CheckHost<'_> {
    /// Another revision of this very repository has files of the same names.
    fn is_fetched(&self, report: &Report, overlay_file: &str) -> bool {
        let Some(file) = report.patch_excerpt.as_ref().map(|it| &it.position.file) else {
            return false;
        };
        let has_file = |source: &Location| {
            top_of(source).is_some_and(|top| top.join(file).is_ok()) || source.to_string() == *file
        };
        Path::new(file).file_name() != Path::new(overlay_file).file_name()
            && self.fetched.borrow().iter().any(has_file)
    }
}

impl Host for CheckHost<'_> {
    fn source(
        &self,
        slot: Slot,
        reference: &Value,
        secrets: &dyn Host,
    ) -> Result<Location, HostError> {
        if let Some(found) = self.checkouts.stand_in(self.root, reference) {
            let found = found.map_err(|cause| HostError(format!("{slot}: {cause}")))?;
            self.checkout.replace(top_of(&found));
            return Ok(found);
        }
        let fetched = self.renderer.source(slot, reference, secrets)?;
        self.fetched.borrow_mut().push(fetched.clone());
        Ok(fetched)
    }

    fn remote(&self, url: &str) -> Result<Location, HostError> {
        self.remote_bases.borrow_mut().insert(url.to_owned());
        self.renderer.remote(url)
    }

    fn data(&self, _: DataKind, _: &str) -> Result<Option<Data>, HostError> {
        Ok(None)
    }

    fn own_keys(&self) -> Data {
        self.renderer.own_keys()
    }

    fn gaps(&self) -> Option<&Gaps> {
        Some(&self.gaps)
    }
}
