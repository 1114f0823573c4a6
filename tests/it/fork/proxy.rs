//! A loopback proxy that counts requests and injects faults on demand.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use flate2::{Compression, write::GzEncoder};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use super::node::{AnvilNode, post};

/// The key in the proxy's URL, which is also its password.
pub const KEY: &str = "s3cretKey0123456789";

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Silence,
    HangUp,
    Status(u16),
    Body(&'static str),
    /// A JSON-RPC error with this code, whose message quotes the key.
    Error(i64),
    /// An HTTP status, with a JSON-RPC error that has this code and message.
    Refusal(u16, i64, &'static str),
    Oversized,
    ZipBomb,
}

#[derive(Default)]
pub struct ProxyScript {
    pub upstream: String,
    /// How many more requests are answered before faults begin.
    pub answered: usize,
    /// How the next requests are answered.
    pub next: VecDeque<Fault>,
    /// How all later requests are answered.
    pub always: Option<Fault>,
    /// The `Authorization` header without which a request is refused.
    pub authorization: Option<&'static str>,
    /// Fields that replace those of each block.
    pub block_fields: Value,
    pub requests: Vec<String>,
}

pub struct Proxy {
    pub url: String,
    script: Arc<Mutex<ProxyScript>>,
}

impl Proxy {
    pub fn before(node: &AnvilNode) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://user:{KEY}@{}/v2/{KEY}", listener.local_addr().unwrap());
        let script = Arc::new(Mutex::new(ProxyScript {
            upstream: node.url.clone(),
            ..ProxyScript::default()
        }));
        let shared = script.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().map(Result::unwrap) {
                let script = shared.clone();
                std::thread::spawn(move || serve(stream, &script));
            }
        });
        Self { url, script }
    }

    pub fn script(&self) -> MutexGuard<'_, ProxyScript> {
        self.script.lock()
    }

    /// The requests since the last time.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.script().requests)
    }
}

fn serve(mut stream: TcpStream, script: &Mutex<ProxyScript>) -> io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let headers = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let headers = Vec::from_iter(headers);
    let header = |name: &str| {
        let mut pairs = headers.iter().filter_map(|line| line.split_once(": "));
        pairs.find_map(|(key, value)| key.eq_ignore_ascii_case(name).then_some(value))
    };
    let length = header("content-length").map_or(0, |it| it.parse().unwrap());
    let sent = header("authorization");
    let request = io::read_to_string((&mut reader).take(length))?;
    let (fault, upstream, needed, block_fields) = {
        let mut script = script.lock();
        script.requests.push(request.clone());
        let fault =
            if script.answered == 0 { script.next.pop_front().or(script.always) } else { None };
        script.answered = script.answered.saturating_sub(1);
        (fault, script.upstream.clone(), script.authorization, script.block_fields.clone())
    };
    let huge = || json!({"id": 1, "result": format!("0x{}", "0".repeat(9 << 20))}).to_string();
    let (status, header, body) = match fault {
        _ if needed.is_some() && needed != sent => {
            (401, "", format!("unauthorized: {}", sent.unwrap_or_default()).into_bytes())
        }
        None => {
            let mut reply: Value = serde_json::from_str(&post(&upstream, &request))?;
            if request.contains("eth_getBlockBy")
                && let Some(block) = reply["result"].as_object_mut()
            {
                block.extend(block_fields.as_object().cloned().unwrap_or_default());
            }
            (200, "", reply.to_string().into())
        }
        Some(Fault::Refusal(status, code, message)) => {
            let error = json!({"code": code, "message": message});
            (status, "", json!({"id": 1, "error": error}).to_string().into())
        }
        Some(Fault::Silence) => return reader.read_to_end(&mut Vec::new()).map(drop),
        Some(Fault::HangUp) => return Ok(()),
        Some(Fault::Status(status)) => (status, "Retry-After: 0\r\n", KEY.into()),
        Some(Fault::Body(body)) => (200, "", body.into()),
        Some(Fault::Error(code)) => {
            let error = json!({"code": code, "message": format!("refused /v2/{KEY}")});
            (200, "", json!({"id": 1, "error": error}).to_string().into())
        }
        Some(Fault::Oversized) => (200, "", huge().into()),
        Some(Fault::ZipBomb) => {
            let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
            packer.write_all(huge().as_bytes())?;
            (200, "Content-Encoding: gzip\r\n", packer.finish()?)
        }
    };
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status} -\r\n{header}Connection: close\r\nContent-Length: {length}\r\n\r\n"
    );
    stream.write_all(&[head.as_bytes(), &body].concat())
}
