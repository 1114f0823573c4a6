//! Random cheatcode calls, drawn from the cheatcode table so that a new cheatcode is tested too.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, B256, I256, U256, hex, keccak256};
use itertools::Itertools;
use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use super::SENDERS;
use super::programs::{CONTRACTS, FUNCTIONS, contract, edge_word};
use crate::chain::{CHEATCODE_ADDRESS, cheatcode_signatures};

/// The aliases of the mock node's two chains. No text that is drawn is a URL.
pub const ENDPOINTS: [&str; 2] = ["first", "second"];
/// The one file that cheatcodes may read.
pub const FILE: &str = "data.txt";
const TEXTS: [&str; 10] = [
    ENDPOINTS[0],
    ENDPOINTS[1],
    FILE,
    "1",
    "true",
    ",",
    ".a",
    r#"{"a":1}"#,
    "0x5151515151515151515151515151515151515151",
    "0x0000000000000000000000000000000000000000000000000000000000000001",
];
/// Runtime code that returns its caller, the time and slot 0, and then writes slot 1 if it has
/// been given calldata.
pub const CONTEXT_READER: &[u8] =
    &hex!("33600052 42602052 600054604052 3615601857 42600155 5b 60606000f3");

#[derive(Clone, Debug)]
pub struct CheatCall {
    pub calldata: Vec<u8>,
    /// The offsets of the `uint256` and `bytes32` arguments before any tuple, which a contract may
    /// overwrite with values of its own.
    pub numbers: Vec<usize>,
}

/// Makes calls whose arguments often coincide, so that one cheatcode meets what another has set.
pub struct CheatCallGenerator {
    /// Each argument is most often the element of its type's pool at this index, modulo the length.
    favourite: usize,
    addresses: Vec<Address>,
    bytes: Vec<Vec<u8>>,
}

pub fn encode(signature: &str, arguments: Vec<u8>) -> Vec<u8> {
    [&keccak256(signature)[..4], &arguments].concat()
}

/// The signatures of the supported cheatcodes, by family.
pub fn families() -> Vec<Vec<&'static str>> {
    let mut rows = cheatcode_signatures();
    // Two chains read different times, and a drawn duration may be years.
    rows.retain(|(family, _)| !family.starts_with("Clock"));
    rows.chunk_by(|a, b| a.0 == b.0).map(|rows| rows.iter().map(|row| row.1).collect()).collect()
}

/// A member of a family. Each name is as likely as any other, however many overloads it has.
pub fn member(family: &[&'static str], rng: &mut SmallRng) -> &'static str {
    let names = family.chunk_by(|a, b| a.split('(').next() == b.split('(').next()).collect_vec();
    names.choose(rng).unwrap().choose(rng).unwrap()
}

impl CheatCallGenerator {
    /// Half of all addresses are `subject`. `calldata` is something that contracts send to it.
    pub fn new(rng: &mut SmallRng, subject: Address, calldata: &[u8]) -> Self {
        let contracts = (0..=CONTRACTS).map(contract);
        // The last three are where contracts are about to be created.
        let others = [
            SENDERS[0],
            Address::with_last_byte(4),
            CHEATCODE_ADDRESS,
            SENDERS[0].create(1),
            contract(0).create(1),
            contract(1).create(1),
        ];
        let function = vec![rng.random_range(0..FUNCTIONS)];
        Self {
            favourite: rng.random_range(0..1 << 16),
            addresses: contracts.chain(others).flat_map(|it| [it, subject]).collect(),
            bytes: vec![Vec::new(), Vec::new(), function, calldata.into(), CONTEXT_READER.into()],
        }
    }

    pub fn generate(&self, signature: &str, rng: &mut SmallRng) -> CheatCall {
        let parameters = &signature[signature.find('(').unwrap()..];
        let types = match DynSolType::parse(parameters) {
            _ if parameters == "()" => Vec::new(),
            Ok(DynSolType::Tuple(types)) => types,
            other => panic!("{signature} has the parameters {other:?}"),
        };
        let arguments = DynSolValue::Tuple(types.iter().map(|it| self.value(it, rng)).collect());
        let heads = types.iter().take_while(|it| !matches!(it, DynSolType::Tuple(_)));
        let numbers =
            heads.positions(|it| matches!(it, DynSolType::Uint(256) | DynSolType::FixedBytes(32)));
        CheatCall {
            calldata: encode(signature, arguments.abi_encode_params()),
            numbers: numbers.map(|index| 4 + 32 * index).collect(),
        }
    }

    fn pick<T: Clone>(&self, pool: &[T], rng: &mut SmallRng) -> T {
        let index =
            if rng.random_ratio(3, 5) { self.favourite } else { rng.random_range(..1 << 16) };
        pool[index % pool.len()].clone()
    }

    fn number(&self, rng: &mut SmallRng) -> U256 {
        if rng.random_ratio(1, 8) { edge_word(rng) } else { U256::from(self.pick(&[0, 1, 2], rng)) }
    }

    fn value(&self, kind: &DynSolType, rng: &mut SmallRng) -> DynSolValue {
        match kind {
            DynSolType::Bool => rng.random::<bool>().into(),
            DynSolType::Address => self.pick(&self.addresses, rng).into(),
            DynSolType::String => self.pick(&TEXTS, rng).to_owned().into(),
            DynSolType::Bytes => DynSolValue::Bytes(self.pick(&self.bytes, rng)),
            &DynSolType::Uint(bits) => {
                DynSolValue::Uint(self.number(rng) & (U256::MAX >> (256 - bits)), bits)
            }
            &DynSolType::Int(bits) => DynSolValue::Int(I256::from_raw(self.number(rng)), bits),
            DynSolType::FixedBytes(32) if rng.random_ratio(1, 20) => {
                DynSolValue::FixedBytes(B256::right_padding_from(b"failed"), 32)
            }
            DynSolType::FixedBytes(32) => DynSolValue::FixedBytes(self.number(rng).into(), 32),
            &DynSolType::FixedBytes(size) => {
                let bytes = self.pick(&self.bytes, rng);
                let word = B256::right_padding_from(&bytes[..size.min(bytes.len())]);
                DynSolValue::FixedBytes(word, size)
            }
            DynSolType::Array(item) => {
                let len = rng.random_range(0..4);
                DynSolValue::Array((0..len).map(|_| self.value(item, rng)).collect())
            }
            DynSolType::Tuple(items) => {
                DynSolValue::Tuple(items.iter().map(|item| self.value(item, rng)).collect())
            }
            other => panic!("a cheatcode takes {other:?}, which is not drawn yet"),
        }
    }
}
