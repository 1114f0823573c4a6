//! Guards over fields that are cut out of a word or of `bytes`.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, B256, hex};
use itertools::Itertools;
use rand::RngExt;
use rand::seq::SliceRandom;

use super::draft::Draft;
use super::expression::Expression::Hex;
use super::expression::Operator::{Add, Xor};
use super::expression::{Expression, Number, power_of_two, uint, word as low_word};
use super::trees::{self, Grammar, LINEAR, PRICING};

/// Adds conditions on `fields`, alone or in pairs. The first one is an equation.
pub fn constrain(draft: &mut Draft, mut fields: Vec<Expression>) -> Option<()> {
    const KEYED: Grammar = Grammar { joins: &[Xor, Add], steps: &[trees::offset], density: 0.3 };
    fields.shuffle(&mut draft.rng);
    let mut may_be_range = false;
    while !fields.is_empty() {
        let group = fields.split_off(fields.len().saturating_sub(draft.pick(&[1, 1, 2])));
        if may_be_range && draft.chance(0.3) {
            group.iter().try_for_each(|field| draft.require_range(field))?;
        } else {
            let plain = Grammar { density: 0.0, ..LINEAR };
            let tree =
                draft.pick(&[&plain, &plain, &LINEAR, &PRICING, &KEYED]).tree(draft, group)?;
            draft.require_value(tree)?;
        }
        may_be_range = true;
    }
    Some(())
}

/// Declares a variable that holds a field, which `text` reads as a `uint256`.
fn field(draft: &mut Draft, text: &str, bits: usize, value: Number) -> Expression {
    let name = draft.name("field");
    draft.code(format!("uint256 {name} = {text};"));
    draft.field(&name, bits, value)
}

pub fn word(draft: &mut Draft) -> Option<()> {
    let is_bytes = draft.chance(0.3);
    let source = if is_bytes { "uint256(word)" } else { "word" };
    let (mut whole, mut at, mut fields) = (Number::ZERO, 0, Vec::new());
    for _ in 0..draft.between(3..=5) {
        at += draft.pick(&[0, 0, 0, 1, 8]);
        let bits: usize = draft.pick(&[4, 8, 12, 16, 16, 24, 32, 40, 64, 96, 128]);
        let above = 256usize.checked_sub(at + bits)?;
        let text = match draft.between(0..=4) {
            0 | 1 if is_bytes && bits.is_multiple_of(8) => {
                format!("uint{bits}(bytes{}(word << {above}))", bits / 8)
            }
            0 | 1 if bits.is_multiple_of(8) => format!("uint{bits}({source} >> {at})"),
            2 => format!("({source} << {above}) >> {}", 256 - bits),
            3 => format!("{source} / 2 ** {at} % 2 ** {bits}"),
            _ => format!("({source} >> {at}) & {}", Hex(power_of_two(bits) - Number::ONE)),
        };
        let value = draft.sized(bits / 2..=bits);
        fields.push(field(draft, &text, bits, value));
        whole |= value << at;
        at += bits;
    }
    let argument = match is_bytes {
        true => DynSolValue::FixedBytes(low_word(whole).into(), 32),
        false => uint(256).abi_value(whole),
    };
    draft.parameter("", "word", argument);
    constrain(draft, fields)
}

pub fn bytes(draft: &mut Draft) -> Option<()> {
    let in_memory = draft.chance(0.3);
    let sizes = (0..draft.between(2..=4)).map(|_| draft.pick(&[1, 2, 2, 3, 4, 4, 8, 16, 20, 32]));
    let sizes = Vec::from_iter(sizes);
    // The first byte may say how much to skip, as the length of a header does.
    let skipped = draft.chance(0.3).then(|| draft.between(1..=12));
    let mut data = skipped.map_or(Vec::new(), |count| [vec![count as u8], vec![0; count]].concat());
    let (start, total) = (data.len(), sizes.iter().sum::<usize>());
    let base = if let Some(count) = skipped {
        draft.condition("data.length > 0".into());
        draft.code("uint256 start = 1 + uint256(uint8(data[0]));".into());
        draft.condition(format!("start > {}", count / 2 + 1));
        "start + "
    } else {
        ""
    };
    let relation = draft.pick(&["==", ">="]);
    draft.condition(format!("data.length {relation} {base}{total}"));

    let mut fields = Vec::new();
    for size in sizes {
        let (at, bits) = (data.len() - start, size * 8);
        let value = draft.sized(bits / 2..=bits);
        let mut encoded = low_word(value).to_be_bytes::<32>()[32 - size..].to_vec();
        let text = if size <= 4 && draft.chance(0.4) {
            let mut places = Vec::from_iter(0..size);
            if draft.chance(0.5) {
                encoded.reverse();
            } else {
                places.reverse();
            }
            let byte = |(index, place): (usize, &usize)| {
                format!("(uint256(uint8(data[{base}{}])) << {})", at + index, place * 8)
            };
            places.iter().enumerate().map(byte).join(" | ")
        } else if in_memory || draft.chance(0.3) {
            let reader = if in_memory { "loadMemory" } else { "loadCalldata" };
            format!("{reader}(data, {base}{at}) >> {}", 256 - bits)
        } else {
            format!("uint{bits}(bytes{size}(data[{base}{at}:{base}{}]))", at + size)
        };
        data.extend(encoded);
        fields.push(field(draft, &text, bits, value));
    }
    draft.parameter(if in_memory { "memory" } else { "calldata" }, "data", data.into());
    constrain(draft, fields)
}

pub fn decode(draft: &mut Draft) -> Option<()> {
    let (mut members, mut fields, mut conditions) = (Vec::new(), Vec::new(), Vec::new());
    for index in 0..draft.between(2..=4) {
        let name = draft.name("member");
        let member = match if index == 0 { 0 } else { draft.between(0..=7) } {
            0..=3 => {
                let ty = uint(draft.pick(&[16, 32, 64, 128, 256, 256]));
                let value = draft.sized(ty.bits.min(64) / 2..=ty.bits.min(80));
                fields.push(draft.field(&draft.widened(&name, ty), ty.bits, value));
                ty.abi_value(value)
            }
            4 => {
                let address = Address::from(draft.rng.random::<[u8; 20]>());
                conditions.push(format!("{name} == {address}"));
                DynSolValue::Address(address)
            }
            5 => {
                conditions.push(name.clone());
                DynSolValue::Bool(true)
            }
            6 => {
                let tag = B256::from(draft.rng.random::<[u8; 32]>());
                conditions.push(format!("{name} == {tag}"));
                DynSolValue::FixedBytes(tag, 32)
            }
            _ => {
                let (length, value) = (draft.between(1..=3), draft.sized(20..=64));
                conditions.push(format!("{name}.length == {length}"));
                fields.push(draft.field(&format!("{name}[{}]", length - 1), 256, value));
                DynSolValue::Array(vec![uint(256).abi_value(value); length])
            }
        };
        members.push((name, member));
    }

    let selector = if draft.chance(0.4) { draft.rng.random::<[u8; 4]>().to_vec() } else { vec![] };
    let payload = if selector.is_empty() {
        "data"
    } else {
        draft.condition("data.length >= 4".into());
        draft.condition(format!("bytes4(data[:4]) == 0x{}", hex::encode(&selector)));
        "data[4:]"
    };
    let type_of = |member: &DynSolValue| member.sol_type_name().unwrap_or_default().into_owned();
    let declared = members.iter().map(|(name, member)| {
        format!("{}{} {name}", type_of(member), if member.is_dynamic() { " memory" } else { "" })
    });
    let types = members.iter().map(|(_, member)| type_of(member)).join(", ");
    draft.code(format!("({}) = abi.decode({payload}, ({types}));", declared.format(", ")));
    let tuple = DynSolValue::Tuple(members.into_iter().map(|(_, member)| member).collect());
    draft.parameter("calldata", "data", [selector, tuple.abi_encode_params()].concat().into());
    conditions.into_iter().for_each(|condition| draft.condition(condition));
    constrain(draft, fields)
}
