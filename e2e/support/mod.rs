//! What every end-to-end test stands on: a real control plane with the chart installed, and the
//! real binary run with the chart's service account and arguments.
//!
//! ```ignore
//! let t = Test::new("greeting");
//! t.overlay("shop", json!({"bases": [{"inline": "..."}]}));
//! t.wait_ready("shop");
//! assert_eq!(t.get("configmap/greeting")["data"]["text"], "hello");
//! ```
//!
//! Objects are named as for kubectl: `kind/name` in the test's namespace, or `kind/namespace/name`.
//! The kind may be a plural or a short name, with `.group` after it where that is needed.
//!
//! `LAMINA_E2E_KEEP=1` keeps the servers' logs, and prints where. `LAMINA_E2E_BINARY` gives the
//! absolute path of another build to test.

mod api;
mod chart;
mod cluster;
mod controller;
mod docs;
mod objects;
mod observe;
mod process;
mod test;
mod tls;
mod wait;
mod web;

pub use chart::{SYSTEM_NAMESPACE, helm};
pub use cluster::Cluster;
pub use controller::Controller;
pub use docs::{blocks_under, code_blocks};
pub use objects::yaml;
pub use process::{
    Output, Process, block_on, free_port, http_get, project_file, run, runtime, tool,
};
pub use test::Test;
pub use tls::Certificates;
pub use wait::{condition, wait_until};
pub use web::{Reply, Request, Server};
