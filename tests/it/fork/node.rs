//! An anvil on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use alloy_primitives::{Address, B256, U256};
use serde_json::{Value, json};

use super::{STORE, STORE_CODE, USER};
use crate::support::foundry_tool;

pub const CHAIN_ID: u64 = 4242;

pub struct AnvilNode {
    child: Child,
    pub url: String,
}

impl AnvilNode {
    pub fn spawn(arguments: &[&str]) -> Self {
        let mut anvil = Command::new(foundry_tool("anvil"));
        anvil.args(["--host", "127.0.0.1", "--port", "0", "--accounts", "1"]);
        let mut child = anvil.args(arguments).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let socket = lines.find_map(|line| Some(line.strip_prefix("Listening on ")?.to_owned()));
        std::thread::spawn(move || lines.count());
        Self { child, url: format!("http://{}", socket.unwrap()) }
    }

    /// A chain whose `STORE` has `value` in slot 1 at block 3, and one more from block 4 to the
    /// newest, block 5.
    pub fn start(chain_id: u64, value: u64) -> Self {
        let node = Self::spawn(&["--chain-id", &chain_id.to_string()]);
        node.ask("anvil_setCode", json!([STORE, STORE_CODE]));
        node.ask("anvil_setBalance", json!([USER, "0x3e8"]));
        node.ask("anvil_setBalance", json!([Address::with_last_byte(1), "0x7"]));
        node.ask("anvil_setNonce", json!([USER, "0x5"]));
        node.ask("anvil_setStorageAt", json!([STORE, "0x1", B256::from(U256::from(value))]));
        node.ask("anvil_mine", json!([4, 12]));
        node.ask("anvil_setStorageAt", json!([STORE, "0x1", B256::from(U256::from(value + 1))]));
        node.ask("anvil_mine", json!([1, 12]));
        node
    }

    pub fn ask(&self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut reply: Value =
            serde_json::from_str(&post(&self.url, &request.to_string())).unwrap();
        assert!(reply["error"].is_null(), "{reply}");
        reply["result"].take()
    }
}

impl Drop for AnvilNode {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

pub fn post(url: &str, body: &str) -> String {
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let mut response = agent.post(url).content_type("application/json").send(body).unwrap();
    response.body_mut().read_to_string().unwrap()
}
