//! Reading a file or a string of a tree: decrypted, parsed, and marked if it is secret.

use std::borrow::Cow;

use super::fields::{Word, scalars_to_text};
use super::loader::Loader;
use super::locate::file_conflict;
use crate::doc::{Conflict, Node, Origin, Reason, SourceId};
use crate::files::Location;
use crate::sops::{self, Layout};
use crate::yaml;

impl Loader<'_> {
    /// A file's content, decrypted, and whether it is secret. `at` is what asked for it.
    pub(super) fn content(&mut self, file: &Location, at: Origin) -> Option<(Vec<u8>, bool)> {
        self.content_as(file, at, Layout::SameLines)
    }

    /// As [`Self::content`], for a file whose bytes become a value.
    pub(super) fn whole_content(&mut self, file: &Location, at: Origin) -> Option<(Vec<u8>, bool)> {
        self.content_as(file, at, Layout::AsSopsPrints)
    }

    fn content_as(
        &mut self,
        file: &Location,
        at: Origin,
        layout: Layout,
    ) -> Option<(Vec<u8>, bool)> {
        if self.halted {
            return None;
        }
        let bytes = self.check(file.read().map_err(|error| file_conflict(&error, at)))?;
        // An empty kustomization is an error of its own.
        if bytes.is_empty() && !super::is_kustomization(file.name()) {
            self.empty_files.entry(file.to_string()).or_insert(at);
        }
        let name = self.keys.as_ref().map(|_| file.to_string());
        self.decrypted(
            &name.unwrap_or_default(),
            bytes,
            file.files().is_secret(),
            layout,
        )
    }

    fn decrypted(
        &mut self,
        name: &str,
        bytes: Vec<u8>,
        secret: bool,
        layout: Layout,
    ) -> Option<(Vec<u8>, bool)> {
        let Some(keys) = &self.keys else {
            return Some((bytes, secret));
        };
        match sops::decrypt(name, &bytes, keys, layout, &mut self.session.secrets) {
            Ok(None) => Some((bytes, secret)),
            Ok(Some(plain)) => {
                self.session.decrypted.insert(name.into());
                Some((plain, true))
            }
            Err(error) if error.lacks_key() && self.left_encrypted.is_some() => {
                self.left_encrypted.as_mut()?.push(name.to_owned());
                Some((bytes, secret))
            }
            Err(error) => {
                let source = yaml::read(name, &bytes, self.session);
                let source = self.check(source)?;
                let text = self.session.sources.text(source);
                let before = text
                    .split_inclusive('\n')
                    .take(error.line().saturating_sub(1));
                let at = source.at(before.map(str::len).sum());
                self.fail(
                    Conflict::error(Reason::DecryptionFailed, at, error.to_string())
                        .with_hint(error.hint()),
                )
            }
        }
    }

    pub fn add_source<'b>(
        &mut self,
        name: &str,
        bytes: impl Into<Cow<'b, [u8]>>,
        secret: bool,
    ) -> Option<SourceId> {
        let source = yaml::read(name, bytes, self.session);
        let shown = source
            .as_ref()
            .map_or_else(|conflict| conflict.patch.source, |source| *source);
        if secret {
            self.session.sources.mark_secret(shown);
        }
        self.check(source)
    }

    /// The YAML documents in a file.
    pub fn documents(&mut self, file: &Location, at: Origin) -> Option<Vec<Node>> {
        let (bytes, secret) = self.content(file, at)?;
        self.parsed.push(file.clone());
        let host = self
            .embedded
            .borrow()
            .get(file)
            .copied()
            .filter(|_| !secret);
        let source = match host {
            Some(host) => self
                .session
                .sources
                .add_embedded(host, &String::from_utf8_lossy(&bytes)),
            _ => self.add_source(&file.files().display(file.path()), bytes, secret)?,
        };
        let documents = yaml::parse(source, self.session);
        let documents = self.check(documents)?;
        if file.files().is_secret() {
            documents
                .iter()
                .for_each(|document| self.session.secrets.add_document(document));
        }
        Some(documents)
    }

    pub fn documents_at(&mut self, dir: &Location, path: &Word) -> Option<Vec<Node>> {
        let file = self.locate_file(dir, path)?;
        self.documents(&file, path.origin)
    }

    /// The YAML documents in a string.
    pub fn inline_documents(&mut self, text: &Word) -> Option<Vec<Node>> {
        let name = if self.keys.is_some() {
            self.session.sources.describe(text.origin)
        } else {
            String::new()
        };
        let documents =
            match self.decrypted(&name, text.as_bytes().to_vec(), false, Layout::SameLines)? {
                (plain, true) => yaml::parse(self.add_source(&name, plain, true)?, self.session),
                _ => yaml::parse_embedded(text, text.origin, self.session),
            };
        self.check(documents)
    }

    /// A file of settings: one document, which is null if the file is empty.
    pub fn configuration(&mut self, file: &Location, at: Origin) -> Option<Node> {
        let mut documents = self.documents(file, at)?.into_iter();
        let mut first = documents.next().unwrap_or_default();
        if let Some(second) = documents.next() {
            let message =
                "this is ignored, as it is by kustomize: only the file's first document counts";
            let conflict = Conflict::warning(Reason::UnknownField, second.origin, message);
            self.notes
                .add(conflict.with_hint("remove the `---` above it"));
        }
        scalars_to_text(&mut first, &self.session.sources);
        Some(first)
    }
}
