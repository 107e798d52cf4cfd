//! Remote sources for the commands, which block while they fetch.

#[cfg(feature = "cluster")]
mod online;
#[cfg(feature = "cluster")]
mod progress;

#[cfg(feature = "cluster")]
pub use online::Sources;

#[cfg(not(feature = "cluster"))]
pub use offline::Sources;

#[cfg(not(feature = "cluster"))]
mod offline {
    use crate::files::Location;
    use crate::render::{Host, HostError, Slot};

    const ABSENT: &str = "this build of lamina has no cluster feature, and so fetches nothing";

    #[derive(Default)]
    pub struct Sources {}

    impl Sources {
        pub fn remote(&self, _url: &str) -> Result<Location, HostError> {
            Err(HostError(ABSENT.into()))
        }

        pub fn slot(
            &self,
            slot: Slot,
            _reference: &serde_json::Value,
            _host: &dyn Host,
        ) -> Result<Location, HostError> {
            Err(HostError(format!("{slot}: {ABSENT}")))
        }
    }
}
