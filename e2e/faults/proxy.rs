//! A proxy between the controller and the API server that mistreats the requests it is told to.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::support::{block_on, runtime};

/// What happens to one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Treatment {
    Pass,
    Throttle,
    /// A 500, with the request not carried out.
    FailBefore,
    /// A 500, although the request was carried out.
    FailAfter,
    DropBefore,
    DropAfter,
    /// The connection ends halfway through the answer.
    Truncate,
    /// Waits for a write, carries it out, and never answers.
    StallWrite,
    /// Waits for a deletion, and answers 403 as an API server does that has not read the roles yet.
    ForbidDeletion,
}

pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    upstream: kube::Client,
    /// For the next requests, in order. Once it is used up, all pass.
    script: Mutex<VecDeque<Treatment>>,
    watches: Mutex<Arc<Watches>>,
    /// The resource that no new watch is granted for.
    unwatchable: Mutex<Option<&'static str>>,
}

/// The watches that were opened since the last time that all were ended.
#[derive(Default)]
struct Watches {
    deaf: AtomicBool,
    ended: CancellationToken,
}

impl Proxy {
    pub fn start(upstream: kube::Client) -> Self {
        let shared = Arc::new(Shared {
            upstream,
            script: Mutex::default(),
            watches: Mutex::default(),
            unwatchable: Mutex::default(),
        });
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = axum::Router::new().fallback(handle);
        runtime().spawn(axum::serve(listener, router.with_state(shared.clone())).into_future());
        Self { url, shared }
    }

    pub fn follow(&self, script: impl IntoIterator<Item = Treatment>) {
        self.shared.script.lock().unwrap().extend(script);
    }

    pub fn has_finished_script(&self) -> bool {
        self.shared.script.lock().unwrap().is_empty()
    }

    pub fn open_watches(&self) -> usize {
        Arc::strong_count(&self.shared.watches.lock().unwrap()) - 1
    }

    /// From now on watches lose their events, and they will end as expired ones do.
    pub fn deafen_watches(&self) {
        let watches = self.shared.watches.lock().unwrap();
        watches.deaf.store(true, Ordering::SeqCst);
    }

    pub fn refuse_watches_of(&self, resource: Option<&'static str>) {
        *self.shared.unwatchable.lock().unwrap() = resource;
    }

    /// Ends the deafened watches with a 410, or else drops the connections of all.
    pub fn end_watches(&self) {
        let watches = std::mem::take(&mut *self.shared.watches.lock().unwrap());
        watches.ended.cancel();
    }
}

impl Shared {
    fn next_treatment(&self, request: &Request) -> Treatment {
        let writes = request.method() != Method::GET && !query_has(request, "dryRun=");
        let unwatchable = *self.unwatchable.lock().unwrap();
        if query_has(request, "watch=true")
            && unwatchable.is_some_and(|it| request.uri().path().ends_with(it))
        {
            return Treatment::FailBefore;
        }
        let mut script = self.script.lock().unwrap();
        let due = script.pop_front_if(|next| match next {
            Treatment::StallWrite => writes,
            Treatment::ForbidDeletion => request.method() == Method::DELETE,
            _ => true,
        });
        due.unwrap_or(Treatment::Pass)
    }

    async fn forward(&self, request: Request) -> http::Response<kube::client::Body> {
        let (mut head, body) = request.into_parts();
        head.headers.remove(header::HOST);
        head.headers.remove(header::ACCEPT_ENCODING);
        let body = to_bytes(body, usize::MAX).await;
        let request = Request::from_parts(head, body.unwrap_or_else(|_| hang_up()).into());
        let response = self.upstream.send(request).await;
        response.unwrap_or_else(|_| hang_up())
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let treatment = shared.next_treatment(&request);
    let is_watch = query_has(&request, "watch=true");
    match treatment {
        Treatment::Throttle => return too_many_requests(),
        Treatment::ForbidDeletion => return forbidden(),
        Treatment::FailBefore => return internal_error(),
        Treatment::DropBefore => hang_up(),
        _ => {}
    }
    let (head, body) = shared.forward(request).await.into_parts();
    let chunks = body.into_data_stream();
    let body = match treatment {
        Treatment::FailAfter => return internal_error(),
        Treatment::DropAfter => hang_up(),
        Treatment::StallWrite => std::future::pending().await,
        Treatment::Truncate => Body::from_stream(first_half(chunks)),
        _ if is_watch && head.status.is_success() => {
            let watches = shared.watches.lock().unwrap().clone();
            Body::from_stream(events(chunks, watches))
        }
        _ => Body::from_stream(chunks),
    };
    Response::from_parts(head, body)
}

fn query_has(request: &Request, text: &str) -> bool {
    request.uri().query().unwrap_or_default().contains(text)
}

/// Closes the connection without an answer, by ending the task that serves it.
fn hang_up() -> ! {
    std::panic::resume_unwind(Box::new(()))
}

fn first_half(
    chunks: impl Stream<Item = kube::Result<Bytes>>,
) -> impl Stream<Item = kube::Result<Bytes>> {
    let half = chunks.take(1).map_ok(|all| all.slice(..all.len() / 2));
    half.chain(stream::once(async {
        // Gives the server its turn to send that half.
        tokio::task::yield_now().await;
        hang_up()
    }))
}

/// Passes on whole lines only, so that an event of ours never lands inside one of the server's.
fn events(
    chunks: impl Stream<Item = kube::Result<Bytes>> + Unpin,
    watches: Arc<Watches>,
) -> impl Stream<Item = Result<Vec<u8>, Infallible>> {
    let start = Some((chunks, watches, Vec::new()));
    stream::unfold(start, |state| async move {
        let (mut chunks, watches, mut pending) = state?;
        let chunk = watches.ended.run_until_cancelled(chunks.next()).await;
        match (chunk, watches.deaf.load(Ordering::SeqCst)) {
            (Some(Some(Ok(_))), true) => {}
            (Some(Some(Ok(chunk))), false) => pending.extend(chunk),
            (_, true) => return Some((Ok(expiry()), None)),
            (Some(None), false) => return None,
            (_, false) => hang_up(),
        }
        let last_newline = pending.iter().rposition(|byte| *byte == b'\n');
        let lines = pending.drain(..last_newline.map_or(0, |at| at + 1));
        Some((Ok(lines.collect()), Some((chunks, watches, pending))))
    })
}

fn failure(code: u16, reason: &str, message: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": message,
    })
}

fn expiry() -> Vec<u8> {
    let status = failure(410, "Expired", "too old resource version");
    format!("{}\n", json!({"type": "ERROR", "object": status})).into_bytes()
}

fn internal_error() -> Response {
    let status = failure(500, "InternalError", "etcdserver: request timed out");
    (StatusCode::INTERNAL_SERVER_ERROR, axum::Json(status)).into_response()
}

fn forbidden() -> Response {
    let status = failure(403, "Forbidden", "forbidden: the user cannot delete it");
    (StatusCode::FORBIDDEN, axum::Json(status)).into_response()
}

fn too_many_requests() -> Response {
    let text = "Too many requests, please try again later.\n";
    let headers = [(header::RETRY_AFTER, "1")];
    (StatusCode::TOO_MANY_REQUESTS, headers, text).into_response()
}
