//! Conflicts on stderr, for people and for tools.

mod github;
mod sarif;
mod text;

use std::io::{self, Write};

use anstream::AutoStream;
use lamina_engine::doc::{Excerpt, Report};

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "report")]
pub struct Args {
    /// How conflicts are written to stderr
    #[arg(long, value_enum, default_value_t, value_name = "FORMAT")]
    diagnostics: Format,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// With the lines of the patch and the base
    #[default]
    Text,
    /// One object a line, with the fields of an Overlay's status.conflicts
    Json,
    /// GitHub Actions annotations
    Github,
    /// One SARIF 2.1.0 log
    Sarif,
}

impl Args {
    /// Whether stderr may hold anything but the reports.
    pub fn is_for_people(&self) -> bool {
        self.diagnostics == Format::Text
    }

    /// Call it once, with all of a run's reports: SARIF is a single document.
    pub fn print(&self, reports: &[Report]) -> io::Result<()> {
        let lines = |line: fn(&Report) -> String| {
            reports.iter().map(|report| line(report) + "\n").collect()
        };
        let output: String = match self.diagnostics {
            Format::Text => lines(text::render),
            Format::Json => lines(|report| serde_json::json!(report).to_string()),
            Format::Github => lines(github::annotation),
            Format::Sarif => format!("{:#}\n", sarif::log(reports)),
        };
        // This drops colour unless stderr is a terminal that wants it, and honours NO_COLOR. On
        // stderr itself it would make a system call for each span.
        let mut shown = AutoStream::new(Vec::new(), AutoStream::choice(&io::stderr()));
        shown.write_all(output.as_bytes())?;
        io::stderr().write_all(&shown.into_inner())
    }
}

/// `Service/web spec.ports[port=53]`, as far as it is known.
fn subject(report: &Report) -> String {
    format!("{} {}", report.object, report.path)
        .trim()
        .to_owned()
}

/// The place to fix.
fn main_place(report: &Report) -> Option<&Excerpt> {
    report
        .patch_excerpt
        .as_ref()
        .or(report.base_excerpt.as_ref())
}

/// All that a report says beside its main place, for formats that have one text field.
fn summary(report: &Report) -> String {
    let labelled = [
        ("in", subject(report)),
        ("base", report.base.clone()),
        ("hint", report.hint.clone()),
    ];
    let given = labelled.iter().filter(|(_, text)| !text.is_empty());
    given.fold(report.message.clone(), |all, (label, text)| {
        format!("{all}\n{label}: {text}")
    })
}
