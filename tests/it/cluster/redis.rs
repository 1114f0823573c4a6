//! A real `redis-server` on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use medusa::internal::cluster::{self, CampaignStatus, Server};
use tempfile::TempDir;

use crate::support::lacks;

pub const PASSWORD: &str = "hunter2-SECRET";

pub struct Redis {
    pub folder: TempDir,
    pub port: u16,
    child: Option<Child>,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Waits for something that must happen. The deadline only turns a hang into a failure.
#[track_caller]
pub fn until(mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !happened() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl Redis {
    /// `None` on a machine without the program.
    pub fn new() -> Option<Self> {
        Self::with_flags("")
    }

    pub fn with_flags(flags: &str) -> Option<Self> {
        (!lacks(&["redis-server"])).then(|| {
            let mut redis =
                Self { folder: tempfile::tempdir().unwrap(), port: free_port(), child: None };
            redis.start(flags);
            redis
        })
    }

    /// Starts it anew, with only what a `SAVE` has left.
    pub fn start(&mut self, flags: &str) {
        self.kill();
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--save", "", "--requirepass", PASSWORD]);
        command.args(["--port", &self.port.to_string()]).args(flags.split_whitespace());
        self.child = Some(command.current_dir(&self.folder).stdout(Stdio::null()).spawn().unwrap());
        until(|| {
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
                && self.try_ask::<()>(&["DBSIZE"]).is_ok()
        });
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    pub fn url(&self) -> String {
        format!("redis://:{PASSWORD}@127.0.0.1:{}", self.port)
    }

    fn try_ask<T: redis::FromRedisValue>(&self, words: &[&str]) -> redis::RedisResult<T> {
        redis::Cmd::new().arg(words).query(&mut redis::Client::open(self.url())?.get_connection()?)
    }

    pub fn ask<T: redis::FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_ask(words).unwrap()
    }

    pub fn server(&self) -> Server {
        Server::reach_to_read(&self.url().parse().unwrap()).unwrap()
    }

    pub fn campaigns(&self) -> Vec<CampaignStatus> {
        cluster::status(&self.server()).unwrap()
    }

    /// Waits until some campaign is as `wanted`.
    #[track_caller]
    pub fn until(&self, wanted: impl Fn(&CampaignStatus) -> bool) {
        until(|| self.campaigns().iter().any(&wanted));
    }

    /// A key of the only campaign.
    pub fn key(&self, name: &str) -> String {
        format!("medusa:{{{}}}:{name}", self.campaigns()[0].identity)
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}
