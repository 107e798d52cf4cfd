//! A hotfix by `kubectl edit`, `set` or `patch` that is then committed. Applying the value that is
//! already there only shares the field with the editor, and a shared field is never removed.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;

use super::endpoint::Run;
use super::live::{Live, Manager};
use super::ownership::is_kubectl;
use super::refusal::Refusal;
use super::sharing::without_managers;
use super::task::Task;
use super::{fieldset, repair};

/// How often an object is read anew because it changed, as its status does after an apply.
const MAX_REREADS: usize = 5;

impl Task<'_> {
    pub(super) fn shares_with_editor(&self, live: &Live) -> bool {
        live.managers
            .iter()
            .any(|entry| self.is_sharing_editor(entry, live))
    }

    fn is_sharing_editor(&self, entry: &ManagedFieldsEntry, live: &Live) -> bool {
        is_kubectl(entry.name())
            && entry.subresource().is_empty()
            && !self.applier.takes(entry)
            && live
                .applied_by(&self.endpoint.manager)
                .is_some_and(|ours| fieldset::overlap(ours.fields(), entry.fields()))
    }

    /// Makes the fields that we applied ours alone. Costs no request if no editor shares any.
    pub(super) async fn take_hotfixes(&self, applied: &Live) -> Result<(), Refusal> {
        let mut outcome = self.take_hotfixes_once(applied).await;
        for _ in 0..MAX_REREADS {
            if outcome.as_ref().is_err_and(Refusal::is_conflict) {
                outcome = match self.endpoint.get().await? {
                    Some(live) => self.take_hotfixes_once(&live).await,
                    None => Ok(()),
                };
            }
        }
        outcome
    }

    /// An editor keeps only what would be otherwise without it. So it also loses the defaults
    /// that came with its edit, which would outlast a probe, say, as an invalid rest of it.
    async fn take_hotfixes_once(&self, live: &Live) -> Result<(), Refusal> {
        if !self.shares_with_editor(live) {
            return Ok(());
        }
        let is_editor = |entry: &ManagedFieldsEntry| self.is_sharing_editor(entry, live);
        let unedited = without_managers(&self.endpoint, live, is_editor).await?;
        let mut entries = live.managers.clone();
        entries.retain_mut(|entry| {
            let edits = is_editor(entry);
            entry
                .fields_v1
                .as_mut()
                .filter(|_| edits)
                .is_none_or(|set| {
                    fieldset::keep_differing(&mut set.0, &live.value, &unedited);
                    !fieldset::is_leaf(&set.0)
                })
        });
        if entries != live.managers {
            self.endpoint
                .patch(live, repair::set_managers(&entries), Run::Real)
                .await?;
        }
        Ok(())
    }
}
