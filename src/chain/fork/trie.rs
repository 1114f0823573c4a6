//! Looks keys up in the known part of a Merkle Patricia trie.
//!
//! A proof for one slot also shows the empty branches beside its path, so a few proofs answer for
//! every random key of a small contract. Nodes are found by their hashes, starting from the
//! block's state root, so a node that the endpoint made up is never reached.

use alloy_primitives::map::U256Map;
use alloy_primitives::{Address, B256, Bytes, U256, b256, keccak256};
use alloy_rlp::{Header, PayloadView};

pub(super) const EMPTY_ROOT: B256 =
    b256!("56e81f171bcc55a6ff8345e692c0f86e5b48e01b996cadc001622fb5e363b421");

/// The root of an account's storage, if `nodes` show it.
pub(super) fn storage_root(nodes: &U256Map<Bytes>, state: B256, address: Address) -> Option<U256> {
    match find(nodes, state, keccak256(address))? {
        [] => Some(EMPTY_ROOT.into()),
        account => U256::try_from_be_slice(string(items(account)?.get(2)?)?),
    }
}

/// A slot's value, if `nodes` show it.
pub(super) fn slot(nodes: &U256Map<Bytes>, root: U256, key: U256) -> Option<U256> {
    match find(nodes, root.into(), keccak256(B256::from(key)))? {
        [] => Some(U256::ZERO),
        value => U256::try_from_be_slice(string(value)?),
    }
}

/// The value at `path`, which is empty if there is none; `None` if a node on the way is unknown.
fn find(nodes: &U256Map<Bytes>, root: B256, path: B256) -> Option<&[u8]> {
    if root == EMPTY_ROOT {
        return Some(&[]);
    }
    let by_hash = |hash: &[u8]| Some(&nodes.get(&U256::try_from_be_slice(hash)?)?[..]);
    let (mut node, mut path) = (by_hash(&root[..])?, nibbles(&path[..]));
    loop {
        let child = match items(node)?[..] {
            [steps, next] => {
                let mut steps = nibbles(string(steps)?);
                let flags = steps.next()?;
                let (is_leaf, is_odd) = (flags & 2 != 0, flags & 1 != 0);
                if !steps.skip(usize::from(!is_odd)).all(|step| path.next() == Some(step)) {
                    return Some(&[]);
                }
                if is_leaf {
                    return string(next);
                }
                next
            }
            ref children if children.len() == 17 => children[usize::from(path.next()?)],
            _ => return None,
        };
        node = match string(child) {
            Some([]) => return Some(&[]),
            Some(hash) => by_hash(hash)?,
            // A node whose encoding is shorter than a hash is embedded in its parent.
            None => child,
        };
    }
}

fn nibbles(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes.iter().flat_map(|byte| [byte >> 4, byte & 15])
}

fn string(mut item: &[u8]) -> Option<&[u8]> {
    Header::decode_bytes(&mut item, false).ok()
}

fn items(mut list: &[u8]) -> Option<Vec<&[u8]>> {
    let PayloadView::List(items) = Header::decode_raw(&mut list).ok()? else { return None };
    Some(items)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn list(items: &[&[u8]]) -> Vec<u8> {
        let mut list = Vec::new();
        alloy_rlp::encode_list::<_, [u8]>(items, &mut list);
        list
    }

    /// Looks `key` up in a trie that is just `node`.
    fn look_up(node: &[u8], key: u64) -> Option<U256> {
        let root = keccak256(node).into();
        slot(&U256Map::from_iter([(root, node.to_vec().into())]), root, U256::from(key))
    }

    proptest! {
        #[test]
        fn a_leaf_shows_its_slot_and_damage_never_panics(
            key: u64,
            value: u64,
            damage in vec((0..48usize, any::<u8>()), 1..4),
        ) {
            let path = [&[0x20], &keccak256(B256::from(U256::from(key)))[..]].concat();
            let leaf = list(&[&path, &alloy_rlp::encode(value)]);
            prop_assert_eq!(look_up(&leaf, key), Some(U256::from(value)));
            prop_assert_eq!(look_up(&leaf, !key), Some(U256::ZERO));
            for mut node in [leaf, list(&[&[7_u8, 7][..]; 17])] {
                for &(at, byte) in &damage {
                    let at = at % node.len();
                    node[at] = byte;
                }
                look_up(&node, key);
            }
        }
    }
}
