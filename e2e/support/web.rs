//! An HTTP server that keeps what it was asked, and can fail in ways that a library's can't.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::Certificates;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn is_from(&self, user: &str, password: &str) -> bool {
        self.header("authorization")
            == format!(
                "Basic {}",
                BASE64_STANDARD.encode(format!("{user}:{password}"))
            )
    }

    pub fn target(&self) -> String {
        format!("{}?{}", self.path, self.query)
            .trim_end_matches('?')
            .to_owned()
    }
}

#[derive(Clone, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// Promises the whole body, and closes after half of it.
    pub cut_short: bool,
    /// Says nothing until the client hangs up.
    pub silent: bool,
}

impl Reply {
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self {
            body: body.into(),
            ..Self::status(200)
        }
    }

    pub fn status(status: u16) -> Self {
        Self {
            status,
            ..Self::default()
        }
    }

    pub fn redirect(to: &str) -> Self {
        Self::status(302).with("Location", to)
    }

    pub fn unauthorized() -> Self {
        Self::status(401).with("WWW-Authenticate", "Basic realm=\"test\"")
    }

    pub fn silent() -> Self {
        Self {
            silent: true,
            ..Self::default()
        }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

pub struct Server {
    pub url: String,
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::listen(None, handler)
    }

    /// Serves HTTPS as `localhost`.
    pub fn start_tls(
        certificates: &Certificates,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        Self::listen(Some(certificates.server.clone()), handler)
    }

    fn listen(
        tls: Option<Arc<ServerConfig>>,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let url = format!(
            "{}:{port}",
            if tls.is_some() {
                "https://localhost"
            } else {
                "http://127.0.0.1"
            }
        );
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        let handler = Arc::new(move |request: &Request| {
            log.lock().unwrap().push(request.clone());
            handler(request)
        });
        let serve = move |stream: TcpStream| match &tls {
            Some(config) => answer(
                StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream),
                &*handler,
            ),
            None => answer(stream, &*handler),
        };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serve = serve.clone();
                thread::spawn(move || serve(stream));
            }
        });
        Self {
            url,
            port,
            requests,
        }
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    pub fn request_count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Request> {
    let mut bytes = Vec::new();
    while !bytes.ends_with(b"\r\n\r\n") {
        if stream.read_until(b'\n', &mut bytes)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut slots = [httparse::EMPTY_HEADER; 64];
    let mut head = httparse::Request::new(&mut slots);
    head.parse(&bytes).map_err(io::Error::other)?;
    let target = head.path.unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let header = |it: &httparse::Header| {
        (
            it.name.to_lowercase(),
            String::from_utf8_lossy(it.value).into(),
        )
    };
    let mut request = Request {
        method: head.method.unwrap_or_default().into(),
        path: path.into(),
        query: query.into(),
        headers: head.headers.iter().map(header).collect(),
        body: Vec::new(),
    };
    request.body = vec![0; request.header("content-length").parse().unwrap_or(0)];
    stream.read_exact(&mut request.body)?;
    Ok(request)
}

fn answer(stream: impl Read + Write, handler: &dyn Fn(&Request) -> Reply) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let reply = handler(&read_request(&mut stream)?);
    if reply.silent {
        return io::copy(&mut stream, &mut io::sink()).map(drop);
    }
    let mut out = format!(
        "HTTP/1.1 {} -\r\nConnection: close\r\nContent-Length: {}\r\n",
        reply.status,
        reply.body.len()
    );
    out.extend(
        reply
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n")),
    );
    let length = if reply.cut_short {
        reply.body.len() / 2
    } else {
        reply.body.len()
    };
    stream
        .get_mut()
        .write_all(&[out.as_bytes(), b"\r\n", &reply.body[..length]].concat())?;
    stream.get_mut().flush()
}
