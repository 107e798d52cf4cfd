//! Renders an Overlay file for a check: from the checkout, and without the cluster.

use std::cell::RefCell;
use std::path::Path;

use serde_json::Value;

use super::checkout::Checkouts;
use crate::cli::Failure;
use crate::cli::input::Renderer;
use crate::doc::Report;
use crate::files::Location;
use crate::render::{self, Data, DataKind, Gaps, Host, HostError, Input, Slot};

struct CheckHost<'a> {
    file: &'a Path,
    renderer: &'a Renderer,
    checkouts: &'a Checkouts,
    gaps: Gaps,
    fetched: RefCell<Vec<Location>>,
}

/// The conflicts, and what could not be looked at, in words that follow the file's name.
pub fn render_overlays(
    file: &Path,
    renderer: &Renderer,
    checkouts: &Checkouts,
) -> Result<(Vec<Report>, Option<String>), Failure> {
    let host = CheckHost {
        file,
        renderer,
        checkouts,
        gaps: Gaps::default(),
        fetched: RefCell::default(),
    };
    let input = Input::Path(renderer.locate(file)?);
    let mut outcome = render::render(input, &renderer.options, &host);
    if let Some(error) = &outcome.unavailable {
        let cause = outcome.secrets.mask(&error.0);
        return match host.gaps.is_excused(error) {
            true => Ok((Vec::new(), Some(format!("was not merged: {cause}")))),
            false => Err(cause.into()),
        };
    }
    for report in outcome.reports.iter_mut().filter(|it| host.is_fetched(it)) {
        let note = format!(
            "this is in a source of {} as it was fetched, not in this checkout",
            file.display()
        );
        report.hint = format!("{}\n{note}", report.hint).trim_start().to_owned();
    }
    let lacking = host.gaps.into_values();
    let gap =
        (!lacking.is_empty()).then(|| format!("was merged without {}", lacking.join(" and ")));
    Ok((outcome.reports, gap))
}

impl CheckHost<'_> {
    /// Another revision of this very repository has files of the same names.
    fn is_fetched(&self, report: &Report) -> bool {
        let Some(file) = report.patch_excerpt.as_ref().map(|it| &it.position.file) else {
            return false;
        };
        let has_file = |source: &Location| {
            let top = std::iter::successors(Some(source.clone()), Location::parent).last();
            top.is_some_and(|top| top.join(file).is_ok()) || source.to_string() == *file
        };
        Path::new(file).file_name() != self.file.file_name()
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
        if let Some(found) = self.checkouts.stand_in(self.file, reference) {
            return found.map_err(|cause| HostError(format!("{slot}: {cause}")));
        }
        let fetched = self.renderer.source(slot, reference, secrets)?;
        self.fetched.borrow_mut().push(fetched.clone());
        Ok(fetched)
    }

    fn remote(&self, url: &str) -> Result<Location, HostError> {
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
