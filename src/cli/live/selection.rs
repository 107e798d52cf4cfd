//! Which Overlays a command works on.

use kube::api::ListParams;

use super::Session;
use crate::api::Overlay;
use crate::cli::Failure;
use crate::cli::live_name::{is_name, without_kind};

#[derive(clap::Args)]
#[group(id = "selection")]
pub struct Selection {
    /// The Overlays, as NAME or overlay/NAME
    #[arg(value_name = "NAME", value_parser = parse_name)]
    pub names: Vec<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// Only Overlays with these labels, such as team=shop
    #[arg(short = 'l', long, value_name = "LABELS", conflicts_with = "names")]
    selector: Option<String>,
}

/// The selection of a command that changes Overlays, where all of them must be asked for.
#[derive(clap::Args)]
#[group(id = "targets")]
pub struct Targets {
    #[command(flatten)]
    selection: Selection,
    /// Every Overlay in the namespace, or with -A in the cluster
    #[arg(long, conflicts_with_all = ["names", "selector"], required_unless_present_any = ["names", "selector"])]
    all: bool,
}

/// A name goes into a URL and a field selector, so nothing else may pass for one.
pub fn parse_name(text: &str) -> Result<String, String> {
    let name = without_kind(text).unwrap_or(text);
    match name.split_once('/') {
        _ if is_name(name) => Ok(name.to_owned()),
        Some((namespace, name)) => Err(format!("give the namespace apart: -n {namespace} {name}")),
        None => Err("an Overlay's name has only lower-case letters, digits, `-` and `.`".into()),
    }
}

impl Selection {
    /// Every name must exist. With none, all Overlays are selected.
    pub fn read(&self, session: &Session) -> Result<Vec<Overlay>, Failure> {
        let namespace = Some(session.namespace.as_str()).filter(|_| !self.all_namespaces);
        if self.names.is_empty() {
            let filter = ListParams {
                label_selector: self.selector.clone(),
                ..ListParams::default()
            };
            return session.list_overlays(namespace, filter);
        }
        let mut overlays = Vec::new();
        for name in &self.names {
            if let Some(namespace) = namespace {
                overlays.push(session.overlay(namespace, name)?);
                continue;
            }
            let by_name = ListParams::default().fields(&format!("metadata.name={name}"));
            let found = session.list_overlays(None, by_name)?;
            if found.is_empty() {
                return Err(format!("there is no Overlay {name} in any namespace").into());
            }
            overlays.extend(found);
        }
        Ok(overlays)
    }

    pub fn nothing_found(&self, session: &Session) -> String {
        let which = self
            .selector
            .as_ref()
            .map(|labels| format!(" with the labels {labels}"));
        let place = match self.all_namespaces {
            true => "any namespace".to_owned(),
            false => format!("the namespace {}", session.namespace),
        };
        format!(
            "there is no Overlay{} in {place}",
            which.unwrap_or_default()
        )
    }
}

impl Targets {
    pub fn read(&self, session: &Session) -> Result<Vec<Overlay>, Failure> {
        let overlays = self.selection.read(session)?;
        if overlays.is_empty() {
            return Err(self.selection.nothing_found(session).into());
        }
        Ok(overlays)
    }
}
