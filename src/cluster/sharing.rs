//! An object that another program made, and to which a render only adds fields.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use serde_json::Value;

use super::endpoint::{Endpoint, Run};
use super::id::MANAGER_PREFIX;
use super::live::{Live, Manager};
use super::ownership::is_kubectl;
use super::refusal::Refusal;
use super::{Applier, diff, fieldset, repair};

/// The commands of kubectl that make an object from no manifest. Its others edit, or are adopted.
const MAKERS: [&str; 3] = ["kubectl-expose", "kubectl-run", "kubectl-autoscale"];

impl Applier<'_> {
    /// Only the first look can tell: later, controllers hold fields in objects of any making.
    pub(super) fn is_made_by_another(&self, live: &Live) -> bool {
        let is_adopted_maker = |entry: &ManagedFieldsEntry| {
            self.takes(entry) && !entry.name().starts_with(MANAGER_PREFIX)
        };
        live.managers.iter().any(|entry| self.is_stranger(entry))
            && !live.managers.iter().any(is_adopted_maker)
    }

    /// Whether deleting the object would lose anything that another program put in it.
    pub(super) async fn holds_strangers_fields(
        &self,
        endpoint: &Endpoint<'_>,
        live: &Live,
    ) -> Result<bool, Refusal> {
        let ours = without_managers(endpoint, live, |entry| self.is_stranger(entry)).await?;
        Ok(diff::without_noise(&ours) != diff::without_noise(&live.value))
    }

    fn is_stranger(&self, entry: &ManagedFieldsEntry) -> bool {
        let is_editor = is_kubectl(entry.name()) && !MAKERS.contains(&entry.name());
        entry.subresource().is_empty() && !self.takes(entry) && !is_editor
    }
}

/// The object as the server would store it, had the `chosen` managers never written to it. A
/// manager also holds the defaults that came with its write, and those come back.
pub(super) async fn without_managers(
    endpoint: &Endpoint<'_>,
    live: &Live,
    chosen: impl Fn(&ManagedFieldsEntry) -> bool,
) -> Result<Value, Refusal> {
    let mut rest = live.value.clone();
    let others = live.fields_of(|entry| !chosen(entry));
    fieldset::subtract(&mut rest, &live.fields_of(&chosen), &others);
    let operations = repair::replace_content(&live.value, &rest);
    match endpoint.patch(live, operations, Run::Dry).await {
        Ok(defaulted) => Ok(defaulted.value),
        // The object needs their fields, so the defaults can't be told.
        Err(refusal) if matches!(refusal.code(), 400 | 403 | 422) || refusal.is_denial() => {
            Ok(rest)
        }
        Err(refusal) => Err(refusal),
    }
}
