//! The `random*` cheatcodes and `shuffle`.
//!
//! Their values follow from the transaction's origin and calldata and from earlier draws. So they
//! vary with the fuzzer's inputs, and a sequence replays the same under any seed.

use alloy_primitives::{Address, B256, Bytes, FixedBytes, I256, U256, keccak256};
use itertools::Itertools;

use super::{
    CHEATCODE_ADDRESS, CheatContext, CheatResult, CheatcodeTable, Stateful, overloads, require,
};
use crate::chain::state::{CellId, CellKind, Env};

const MAX_BYTES: usize = 1 << 24;
const SIGN: U256 = I256::MIN.into_raw();

pub(super) fn declare(table: &mut CheatcodeTable) {
    overloads!(table, Stateful, "randomUint", |cx| {
        () => Ok(draw(cx)),
        (bits: U256) => Ok(draw(cx).wrapping_shr(unused_bits(bits)?)),
        (least: U256, most: U256) => between(cx, least, most),
    });
    overloads!(table, Stateful, "randomInt", |cx| {
        () => Ok(I256::from_raw(draw(cx))),
        (bits: U256) => Ok(I256::from_raw(draw(cx).arithmetic_shr(unused_bits(bits)?))),
    });
    overloads!(table, Stateful, "bound", |cx| {
        (value: U256, least: U256, most: U256) => another(cx, [value, least, most]),
        (value: I256, least: I256, most: I256) => {
            let ranks = [value, least, most].map(|it| it.into_raw() ^ SIGN);
            Ok(I256::from_raw(another(cx, ranks)? ^ SIGN))
        },
    });
    table.add(Stateful, "randomAddress", |cx, ()| Ok(Address::from_word(draw(cx).into())));
    table.add(Stateful, "randomBool", |cx, ()| Ok(draw(cx).bit(0)));
    table.add(Stateful, "randomBytes4", |cx, ()| Ok(bytes::<4>(cx)));
    table.add(Stateful, "randomBytes8", |cx, ()| Ok(bytes::<8>(cx)));
    table.add(Stateful, "randomBytes", |cx, (length,): (U256,)| {
        let length: usize = length.saturating_to();
        require(length <= MAX_BYTES, "`randomBytes` makes at most 16 MiB")?;
        let words = std::iter::successors(Some(bytes::<32>(cx)), |word| Some(keccak256(!*word)));
        Ok(words.flat_map(|word| word.0).take(length).collect::<Bytes>())
    });
    table.add(Stateful, "shuffle", |cx, (items,): (Vec<U256>,)| {
        // One draw serves all items, since each draw hashes the transaction's calldata.
        let seed = B256::from(draw(cx));
        let rank = |index: usize| keccak256([seed, U256::from(index).into()].concat());
        let ranked = items.into_iter().enumerate().sorted_by_cached_key(|&(index, _)| rank(index));
        Ok(ranked.map(|(_, item)| item).collect_vec())
    });
    table.add(Stateful, "setSeed", |cx, (seed,): (U256,)| {
        let cell = stream(cx);
        cx.write_unrevertible(cell, seed);
        Ok(())
    });
}

/// The cell that holds the last value drawn.
fn stream(cx: &mut CheatContext<'_>) -> CellId {
    let account = cx.store.account(CHEATCODE_ADDRESS);
    cx.store.slot(account, CellKind::Storage, &B256::right_padding_from(b"random").into())
}

pub(super) fn draw(cx: &mut CheatContext<'_>) -> U256 {
    let cell = stream(cx);
    let last = B256::from(cx.store.read(cell));
    // Without the origin, a function without arguments that reverts on its first draw always would.
    let origin = B256::from(cx.store.read(Env::Origin.cell()));
    let value = keccak256([last, origin, keccak256(cx.call.tx_calldata)].concat()).into();
    cx.write_unrevertible(cell, value);
    cx.cheats.per_tx.last_draw = Some((cell, value));
    value
}

fn bytes<const N: usize>(cx: &mut CheatContext<'_>) -> FixedBytes<N> {
    FixedBytes::from_slice(&B256::from(draw(cx))[..N])
}

fn unused_bits(bits: U256) -> CheatResult<usize> {
    Ok(256_usize.checked_sub(bits.saturating_to()).ok_or("number of bits cannot exceed 256")?)
}

fn between(cx: &mut CheatContext<'_>, least: U256, most: U256) -> CheatResult<U256> {
    let span = most.checked_sub(least).ok_or("min must be less than or equal to max")?;
    let value = draw(cx);
    Ok(span.checked_add(U256::ONE).map_or(value, |count| least + value % count))
}

/// Another value in the range, which is what forge's `bound` cheatcode gives.
fn another(cx: &mut CheatContext<'_>, [value, least, most]: [U256; 3]) -> CheatResult<U256> {
    let possible = least < most && (least..=most).contains(&value);
    require(possible, "`bound` needs a range that holds the value and at least one other")?;
    let drawn = between(cx, least, most - U256::ONE)?;
    Ok(drawn + U256::from(drawn >= value))
}
