//! A block's transactions and header, from their form in JSON-RPC.

use alloy_primitives::{Address, B256, Bytes, U8, U64, U128, U256};
use alloy_rlp::{Encodable, Header};
use revm::context::{TransactionType, TxEnv};
use revm::context_interface::transaction::{AccessListItem, Authorization, SignedAuthorization};
use serde::Deserialize;
use serde_json::Value;

use super::networks;

/// A transaction in a block. A field that its type lacks has the default value.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MinedTransaction {
    pub hash: B256,
    #[serde(rename = "type")]
    kind: Option<U8>,
    from: Address,
    to: Option<Address>,
    input: Bytes,
    value: U256,
    gas: U64,
    nonce: Option<U64>,
    chain_id: Option<U64>,
    gas_price: Option<U128>,
    max_fee_per_gas: Option<U128>,
    max_priority_fee_per_gas: Option<U128>,
    max_fee_per_blob_gas: Option<U128>,
    blob_versioned_hashes: Option<Vec<B256>>,
    access_list: Option<Vec<Access>>,
    authorization_list: Option<Vec<Delegation>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Access {
    address: Address,
    storage_keys: Option<Vec<B256>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Delegation {
    chain_id: U256,
    address: Address,
    nonce: U64,
    y_parity: Option<U8>,
    /// The name of `yParity` on some nodes.
    v: Option<U256>,
    r: U256,
    s: U256,
}

impl MinedTransaction {
    fn kind(&self) -> u8 {
        self.kind.unwrap_or_default().to()
    }

    /// Whether the chain itself made the transaction, under rules that the EVM does not have.
    pub fn is_system(&self) -> bool {
        networks::is_system_transaction(self.kind(), self.from)
    }

    /// The transaction for the EVM, or else its type, if Ethereum has no such type.
    pub fn to_env(&self) -> Result<TxEnv, u8> {
        let (gas_price, gas_priority_fee) = match TransactionType::from(self.kind()) {
            TransactionType::Custom => return Err(self.kind()),
            TransactionType::Legacy | TransactionType::Eip2930 => (self.gas_price, None),
            // The `gasPrice` of these types is what was paid, which follows from the two limits.
            _ => (self.max_fee_per_gas, self.max_priority_fee_per_gas),
        };
        let accesses = self.access_list.iter().flatten().map(|access| AccessListItem {
            address: access.address,
            storage_keys: access.storage_keys.clone().unwrap_or_default(),
        });
        let mut tx = TxEnv {
            tx_type: self.kind(),
            caller: self.from,
            kind: self.to.into(),
            data: self.input.clone(),
            value: self.value,
            gas_limit: self.gas.to(),
            nonce: self.nonce.unwrap_or_default().to(),
            // Some nodes give zero for a transaction that is valid on any chain (EIP-155).
            chain_id: self.chain_id.map(|id| id.to()).filter(|&id| id != 0),
            gas_price: gas_price.unwrap_or_default().to(),
            gas_priority_fee: gas_priority_fee.map(|fee| fee.to()),
            max_fee_per_blob_gas: self.max_fee_per_blob_gas.unwrap_or_default().to(),
            blob_hashes: self.blob_versioned_hashes.clone().unwrap_or_default(),
            access_list: Vec::from_iter(accesses).into(),
            authorization_list: Vec::new(),
        };
        let delegations = self.authorization_list.iter().flatten();
        tx.set_signed_authorization(delegations.map(Delegation::signed).collect());
        Ok(tx)
    }
}

impl Delegation {
    fn signed(&self) -> SignedAuthorization {
        let &Self { chain_id, address, nonce, y_parity, v, r, s } = self;
        let parity = y_parity.map_or(v.unwrap_or_default().saturating_to(), |it| it.to());
        let authorization = Authorization { chain_id, address, nonce: nonce.to() };
        SignedAuthorization::new_unchecked(authorization, parity, r, s)
    }
}

#[derive(Clone, Copy)]
enum Field {
    Data(&'static str),
    Number(&'static str),
}

use Field::{Data, Number};

/// The fields of every header, in the order of its encoding.
const HEADER_FIELDS: [Field; 15] = [
    Data("parentHash"),
    Data("sha3Uncles"),
    Data("miner"),
    Data("stateRoot"),
    Data("transactionsRoot"),
    Data("receiptsRoot"),
    Data("logsBloom"),
    Number("difficulty"),
    Number("number"),
    Number("gasLimit"),
    Number("gasUsed"),
    Number("timestamp"),
    Data("extraData"),
    Data("mixHash"),
    Data("nonce"),
];

/// The fields that were appended by EIP-1559, EIP-4895, EIP-4844 (two), EIP-4788, EIP-7685, EIP-7928
/// and EIP-7843.
const LATER_HEADER_FIELDS: [Field; 8] = [
    Number("baseFeePerGas"),
    Data("withdrawalsRoot"),
    Number("blobGasUsed"),
    Number("excessBlobGas"),
    Data("parentBeaconBlockRoot"),
    Data("requestsHash"),
    Data("blockAccessListHash"),
    Number("slotNumber"),
];

/// The RLP encoding of a block's header, or else the name of a field that is missing or malformed.
pub(super) fn encode_header(block: &Value) -> Result<Bytes, &'static str> {
    let is_present = |&(Data(name) | Number(name)): &Field| !block[name].is_null();
    let mut payload = Vec::new();
    for field in HEADER_FIELDS.into_iter().chain(LATER_HEADER_FIELDS.into_iter().filter(is_present))
    {
        match field {
            Data(name) => Bytes::deserialize(&block[name]).or(Err(name))?.encode(&mut payload),
            Number(name) => U256::deserialize(&block[name]).or(Err(name))?.encode(&mut payload),
        }
    }
    let mut encoded = Vec::new();
    Header { list: true, payload_length: payload.len() }.encode(&mut encoded);
    Ok([encoded, payload].concat().into())
}
