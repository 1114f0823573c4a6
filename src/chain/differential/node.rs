//! A JSON-RPC node on loopback, which serves fixed chains by the path of their URL.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use alloy_primitives::{Address, B256, U64, U256, keccak256};
use serde_json::{Value, json};

use super::reference::Account;
use crate::config::Block;

/// A chain that has the same accounts at every block up to its newest.
#[derive(Clone)]
pub struct MockChain {
    pub block: Block,
    pub accounts: Vec<Account>,
}

impl MockChain {
    pub fn block_hash(&self, number: u64) -> B256 {
        keccak256(format!("block {number} of {}", self.block.chain_id))
    }

    /// `None` for a method that the node lacks.
    fn answer(&self, method: &str, params: &Value) -> Option<Value> {
        let number = |index: usize| params[index].as_str()?.parse::<U256>().ok();
        let address = params[0].as_str().and_then(|it| it.parse::<Address>().ok());
        let account = self.accounts.iter().find(|it| Some(it.address) == address);
        let Account { balance, nonce, code, storage, .. } = account.cloned().unwrap_or_default();
        let block = &self.block;
        Some(match method {
            "eth_chainId" => json!(U64::from(block.chain_id)),
            "eth_getBalance" => json!(balance),
            "eth_getTransactionCount" => json!(U64::from(nonce)),
            "eth_getCode" => json!(code),
            "eth_getStorageAt" => {
                let slot = storage.iter().find(|(key, _)| Some(*key) == number(1));
                json!(slot.map_or(U256::ZERO, |&(_, value)| value))
            }
            "eth_getBlockByNumber" => match number(0).unwrap_or(block.number) {
                number if number > block.number => Value::Null,
                number => json!({
                    "number": number,
                    "hash": self.block_hash(number.to()),
                    "timestamp": block.timestamp,
                    "gasLimit": U64::from(block.gas_limit),
                    "miner": block.coinbase,
                    "baseFeePerGas": block.base_fee,
                    "difficulty": block.difficulty,
                    "mixHash": block.prevrandao,
                }),
            },
            _ => return None,
        })
    }
}

pub struct MockNode(SocketAddr);

impl MockNode {
    pub fn start(chains: Vec<MockChain>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let node = Self(listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let has_request = |it: &TcpStream| it.peek(&mut [0]).is_ok_and(|len| len > 0);
            let streams = listener.incoming().map(Result::unwrap).take_while(has_request);
            streams.for_each(|stream| serve(&stream, &chains).unwrap());
        });
        node
    }

    pub fn url(&self, chain: usize) -> String {
        format!("http://{}/{chain}", self.0)
    }
}

impl Drop for MockNode {
    fn drop(&mut self) {
        // A connection without a request ends the listener.
        drop(TcpStream::connect(self.0));
    }
}

fn serve(mut stream: &TcpStream, chains: &[MockChain]) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = Vec::from_iter(lines.map(|line| line.to_lowercase()));
    let number_after = |prefix: &str| -> usize {
        let rest = head.iter().find_map(|line| line.strip_prefix(prefix)).unwrap();
        rest.split(' ').next().unwrap().parse().unwrap()
    };
    let request: Value =
        serde_json::from_reader(reader.take(number_after("content-length: ") as u64))?;
    let (chain, id) = (&chains[number_after("post /")], &request["id"]);
    let reply = match chain.answer(request["method"].as_str().unwrap(), &request["params"]) {
        Some(result) => json!({"id": id, "result": result}),
        None => json!({"id": id, "error": {"code": -32601, "message": "no such method"}}),
    };
    let (body, head) = (reply.to_string(), "HTTP/1.1 200 OK\r\nConnection: close");
    stream.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
}
