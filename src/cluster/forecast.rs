//! What an object will be, where no dry run of the apply can show it yet.

use serde_json::Value;

use super::endpoint::Run;
use super::live::{Live, Manager};
use super::task::Task;
use super::{diff, fieldset, repair};

impl Task<'_> {
    /// The live object with the body in place of our fields, for when no dry run can show that.
    pub(super) async fn estimate(&self, live: &Live, body: &Value) -> Value {
        let mut value = live.value.clone();
        let theirs = live.fields_of(|entry| !self.applier.takes(entry));
        fieldset::subtract(
            &mut value,
            &live.fields_of(|entry| self.applier.takes(entry)),
            &theirs,
        );
        diff::overlay(&mut value, body);
        self.with_defaults(live, value).await
    }

    /// The answer without the fields that only the earlier managers hold, which adoption removes.
    pub(super) async fn as_if_adopted(&self, live: &Live, answer: Live) -> Value {
        let is_earlier = |entry: &_| {
            self.applier.takes(entry) && !Manager::is_apply_of(entry, &self.endpoint.manager)
        };
        let (earlier, kept) = (
            answer.fields_of(is_earlier),
            answer.fields_of(|entry| !is_earlier(entry)),
        );
        let mut value = answer.value;
        fieldset::subtract(&mut value, &earlier, &kept);
        self.with_defaults(live, value).await
    }

    /// `value` as the server would store it; as it is, if the server wouldn't.
    async fn with_defaults(&self, live: &Live, value: Value) -> Value {
        let stored = self
            .endpoint
            .patch(live, repair::replace_content(&live.value, &value), Run::Dry)
            .await;
        stored.map_or(value, |stored| stored.value)
    }
}
