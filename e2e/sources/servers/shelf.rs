//! A server of replies that the test can change, with ETags.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::{Reply, Server, sha256};

pub struct Shelf {
    pub server: Server,
    replies: Arc<Mutex<HashMap<String, Reply>>>,
}

impl Shelf {
    pub fn start() -> Self {
        let replies = Arc::new(Mutex::new(HashMap::<String, Reply>::new()));
        let served = replies.clone();
        let server = Server::start(move |request| {
            let reply = served
                .lock()
                .unwrap()
                .get(&request.path)
                .cloned()
                .unwrap_or(Reply::status(404));
            let tag = format!("\"{}\"", sha256(&reply.body));
            if request.header("if-none-match") == tag {
                Reply::status(304)
            } else {
                reply.with("ETag", &tag)
            }
        });
        Self { server, replies }
    }

    /// Returns the URL of `path`.
    pub fn put(&self, path: &str, reply: Reply) -> String {
        self.replies.lock().unwrap().insert(path.into(), reply);
        format!("{}{path}", self.server.url)
    }
}
