//! Base64, RLP, ENS name hashes and `sort`.

use alloy_primitives::{Bytes, U256};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};

use super::{CheatcodeTable, Pure, overloads};

pub(super) fn declare(table: &mut CheatcodeTable) {
    for (name, alphabet) in [("toBase64", &STANDARD), ("toBase64URL", &URL_SAFE)] {
        overloads!(table, Pure, name, |_| {
            (data: Bytes) => Ok(alphabet.encode(data)),
            (text: String) => Ok(alphabet.encode(text)),
        });
    }
    table.add(Pure, "toRlp", |_, (items,): (Vec<Bytes>,)| {
        let items = Vec::from_iter(items.into_iter().map(|item| item.0));
        Ok(Bytes::from(alloy_rlp::encode(items)))
    });
    table.add(Pure, "fromRlp", |_, (rlp,): (Bytes,)| {
        let items: Vec<alloy_rlp::Bytes> = alloy_rlp::Decodable::decode(&mut &rlp[..])
            .map_err(|error| format!("Failed to decode RLP: {error}"))?;
        Ok(Vec::from_iter(items.into_iter().map(Bytes)))
    });
    table.add(Pure, "ensNamehash", |_, (name,): (String,)| Ok(alloy_ens::namehash(&name)));
    table.add(Pure, "sort", |_, (mut items,): (Vec<U256>,)| {
        items.sort_unstable();
        Ok(items)
    });
}
