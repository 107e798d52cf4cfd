//! Whom the requests are made as, and what that identity may touch.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use http::HeaderValue;
use serde_json::Value;

use super::transport::{Transport, escape};
use super::{Cluster, Failure, FailureReason, ObjectKey, Retry, lock};

/// How long a service account is believed to exist, unless its deletion is seen.
const BELIEVED_FOR: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub enum Identity {
    /// The kubeconfig's own user, unrestricted: for commands.
    Caller,
    /// The controller's own account, limited to namespaced objects in this namespace, RBAC aside.
    Confined {
        namespace: String,
    },
    ServiceAccount {
        namespace: String,
        name: String,
    },
}

/// A cluster as one identity sees it. Cheap to clone.
#[derive(Clone)]
pub struct Account {
    pub(super) cluster: Cluster,
    pub(super) transport: Transport,
    identity: Identity,
}

impl Account {
    pub(super) async fn open(cluster: &Cluster, identity: Identity) -> Result<Self, Failure> {
        let mut transport = cluster.transport.clone();
        if let Identity::ServiceAccount { namespace, name } = &identity {
            let user = HeaderValue::try_from(format!("system:serviceaccount:{namespace}:{name}"));
            let user = user.map_err(|_| no_such_account(namespace, name))?;
            cluster.accounts.check(&transport, namespace, name).await?;
            transport = transport.impersonating(user);
        }
        Ok(Self {
            cluster: cluster.clone(),
            transport,
            identity,
        })
    }

    /// For reading sources and secrets as this identity, with the deadlines of [`Cluster::client`].
    pub fn client(&self) -> kube::Client {
        self.transport.client()
    }

    /// Refuses what a confined Overlay may not touch, whatever the controller's account may.
    pub(super) fn admit(&self, id: &ObjectKey) -> Result<(), Box<Failure>> {
        let Identity::Confined { namespace } = &self.identity else {
            return Ok(());
        };
        let what = if id.is_open_to_confined(namespace) {
            return Ok(());
        } else if id.is_rbac() {
            "RBAC objects".to_owned()
        } else if id.namespace.is_empty() {
            "cluster-scoped objects".to_owned()
        } else {
            format!("objects outside its own namespace, {namespace}")
        };
        let message = format!("an Overlay without a service account may not write {what}");
        let failure = Failure::new(FailureReason::NotPermitted, Retry::Never, message);
        Err(Box::new(failure.hint(self.advice())))
    }

    /// Whether the object is the service account that is impersonated.
    pub(super) fn is(&self, id: &ObjectKey) -> bool {
        id.is("", "ServiceAccount")
            && matches!(&self.identity, Identity::ServiceAccount { namespace, name }
                if id.namespace == *namespace && id.name == *name)
    }

    /// Whether a subject of a binding in `home` includes the service account that is impersonated.
    pub(super) fn is_named_by(&self, subject: &Value, home: &str) -> bool {
        let Identity::ServiceAccount { namespace, name } = &self.identity else {
            return false;
        };
        let named = subject["name"].as_str().unwrap_or_default();
        match subject["kind"].as_str() {
            Some("ServiceAccount") => {
                named == name && subject["namespace"].as_str().unwrap_or(home) == namespace
            }
            Some("User") => named == format!("system:serviceaccount:{namespace}:{name}"),
            _ => {
                ["system:authenticated", "system:serviceaccounts"].contains(&named)
                    || named.strip_prefix("system:serviceaccounts:") == Some(namespace)
            }
        }
    }

    /// What to do about a missing right.
    pub(super) fn advice(&self) -> String {
        match &self.identity {
            Identity::Caller => {
                "a dry run needs the same rights as applying: get, create and patch".to_owned()
            }
            Identity::Confined { .. } => {
                "set spec.serviceAccountName to an account that may write this object".to_owned()
            }
            Identity::ServiceAccount { namespace, name } => {
                format!("bind the service account {namespace}/{name} to a role that allows this")
            }
        }
    }
}

/// The service accounts that were seen lately. Impersonation works on bindings alone, so without
/// this check deleting an account would revoke nothing.
#[derive(Default)]
pub(super) struct KnownAccounts(Mutex<HashMap<String, Instant>>);

impl KnownAccounts {
    async fn check(
        &self,
        transport: &Transport,
        namespace: &str,
        name: &str,
    ) -> Result<(), Failure> {
        let path = account_path(namespace, name);
        if lock(&self.0)
            .get(&path)
            .is_some_and(|seen| seen.elapsed() < BELIEVED_FOR)
        {
            return Ok(());
        }
        match transport.get(&path).await {
            Ok(_) => {}
            Err(refusal) if matches!(refusal.code(), 400 | 404) => {
                return Err(no_such_account(namespace, name));
            }
            Err(refusal) => return Err(refusal.into_failure()),
        }
        let mut known = lock(&self.0);
        if known.len() == known.capacity() {
            known.retain(|_, seen| seen.elapsed() < BELIEVED_FOR);
        }
        known.insert(path, Instant::now());
        Ok(())
    }

    pub fn forget(&self, namespace: &str, name: &str) {
        lock(&self.0).remove(&account_path(namespace, name));
    }
}

fn account_path(namespace: &str, name: &str) -> String {
    format!(
        "/api/v1/namespaces/{}/serviceaccounts/{}",
        escape(namespace),
        escape(name)
    )
}

fn no_such_account(namespace: &str, name: &str) -> Failure {
    Failure::blocked(
        FailureReason::NotPermitted,
        format!("the service account {namespace}/{name} does not exist"),
    )
    .hint("create it, and bind it to a role that allows writing the Overlay's objects")
}
