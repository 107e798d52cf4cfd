//! A client of one API server. A [`Reader`] has no way to write.

mod api_error;
pub mod cause;
mod connect;
mod discovery;
mod identity;
mod impersonate;
mod kubeconfig;
mod lane;
mod live;
mod object_error;
mod openapi;
mod reader;
mod remote;
mod transport;
mod writer;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use api_error::ApiError;
pub use connect::{Cluster, ConnectError, KubeOptions};
pub use discovery::{Resource, Target};
pub use identity::Identity;
pub use kubeconfig::{KubeconfigError, read_kubeconfig};
pub use lane::{Lane, concurrently};
pub use live::{Live, Manager};
pub use object_error::ObjectError;
pub use reader::{DryRun, Reader};
pub use transport::Reply;
pub use writer::Writer;

/// No update under these locks can be left half done, so a panic elsewhere needn't spread.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Within one kind, Kubernetes' resourceVersions are integers that only rise.
pub fn version_of(metadata: &kube::api::ObjectMeta) -> u64 {
    let version = metadata.resource_version.as_deref();
    version
        .and_then(|text| text.parse().ok())
        .unwrap_or_default()
}

/// kube's own text for an answer of the server ends in a debug dump, and omits a transport's cause.
pub fn describe(error: &kube::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
    match error {
        kube::Error::Api(status) => status.message.clone(),
        kube::Error::SerdeError(_) => "the API server's answer does not parse".into(),
        _ => causes.last().map(ToString::to_string).unwrap_or_default(),
    }
}

/// The HTTP status, or 0.
pub fn code(error: &kube::Error) -> u16 {
    match error {
        kube::Error::Api(status) => status.code,
        _ => 0,
    }
}
