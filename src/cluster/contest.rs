//! Who gets a field that another manager holds.

use super::cause::FieldClash;
use super::examine::Case;
use super::ownership::is_kubectl;
use super::task::{Task, Trouble};
use super::{Action, Change, Failure, FailureReason, FieldConflicts, Retry};

const WAYS_OUT: &str = "set fieldConflicts to Force or Yield, list the field under ignore, or take it out of the render";

impl Task<'_> {
    /// Decides to force or to yield, so that the next dry run gets further; or fails.
    pub(super) fn settle_clashes(
        &self,
        case: &mut Case,
        clashes: &[FieldClash<'_>],
    ) -> Result<(), Trouble> {
        let fighting = self.visit.recall.fight.is_some();
        // An edit moves a field to the editor, so undoing drift is a conflict too.
        let is_ours_to_take = |clash: &FieldClash<'_>| {
            let is_edit = is_kubectl(&clash.manager)
                || (!clash.applies && case.change.action == Action::Configure);
            clash.manager == self.endpoint.manager
                || (!fighting && (is_edit || self.applier.adopts(&clash.manager)))
        };
        let contested: Vec<_> = clashes
            .iter()
            .filter(|clash| !is_ours_to_take(clash))
            .collect();
        match self.applier.policy.field_conflicts {
            FieldConflicts::Fail if !contested.is_empty() => {
                let failure = |clash: &FieldClash<'_>| {
                    let verb = if fighting {
                        "keeps changing it back"
                    } else {
                        "has set it to another value"
                    };
                    let message = format!("the field manager {} {verb}", clash.manager);
                    self.object.blame(
                        Failure::blocked(FailureReason::FieldConflict, message).hint(WAYS_OUT),
                        clash.field,
                    )
                };
                return Err(Trouble::Failed(
                    contested.into_iter().map(failure).collect(),
                ));
            }
            FieldConflicts::Yield if !contested.is_empty() => {
                case.yielded_to
                    .extend(contested.iter().map(|clash| clash.manager.clone()));
            }
            _ => {
                case.force = true;
                let editors = &mut case.change.changed_by;
                editors.extend(
                    clashes
                        .iter()
                        .filter(|_| case.change.drift)
                        .map(|clash| clash.manager.clone()),
                );
                editors.sort();
                editors.dedup();
            }
        }
        Ok(())
    }

    /// Holds back the correction of drift that keeps coming back.
    pub(super) fn keep_the_peace(&self, change: &Change) -> Result<(), Trouble> {
        let Some(fight) = self.visit.recall.fight.as_ref().filter(|_| change.drift) else {
            return Ok(());
        };
        let who = if change.changed_by.is_empty() {
            "somebody".to_owned()
        } else {
            change.changed_by.join(", ")
        };
        let what = if change.action == Action::Create {
            "deleting it"
        } else {
            "changing it back"
        };
        let message = format!("{who} keeps {what}");
        let failure = match self.applier.policy.field_conflicts {
            FieldConflicts::Force if fight.has_paused() => return Ok(()),
            FieldConflicts::Force => {
                Failure::new(FailureReason::FieldConflict, Retry::Soon, message)
                    .hint("it is corrected again after a pause")
            }
            _ => Failure::blocked(FailureReason::FieldConflict, message)
                .hint("stop that, or take it out of the render"),
        };
        Err(self.fail(failure, change.fields.first().map_or("", String::as_str)))
    }
}
