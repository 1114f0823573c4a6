//! Guards whose conditions are in loops: over a string's characters, bytes or an array's items.

use alloy_dyn_abi::DynSolValue;
use rand::RngExt;

use super::draft::Draft;
use super::expression::Expression::{Decimal, Hex};
use super::expression::Operator::{Add, Mul, Or, Rem, Shl, Shr, Xor};
use super::expression::{Expression, Number, Type, number, uint};
use super::packed::constrain;
use super::trees::{self, Grammar, LINEAR, PRICING};

fn add_loop(draft: &mut Draft, start: usize, end: &str, body: &[String]) {
    draft.has_loop = true;
    let body = body.join("\n    ");
    draft.code(format!("for (uint256 i = {start}; i < {end}; i++) {{\n    {body}\n}}"));
}

/// A statement that ends the call unless `condition` holds.
fn demand(draft: &mut Draft, condition: &str) -> String {
    match draft.chance(0.6) {
        true => format!("require({condition});"),
        false => format!("if (!({condition})) return;"),
    }
}

fn characters(draft: &mut Draft, alphabet: &[u8], count: usize) -> String {
    (0..count).map(|_| char::from(draft.pick(alphabet))).collect()
}

/// A string of several parts, such as `pay:0042-9f3c`.
pub fn string(draft: &mut Draft) -> Option<()> {
    const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyz";
    let lengths = Vec::from_iter((0..draft.between(2..=3)).map(|_| draft.between(4..=7)));
    let location = draft.pick(&["calldata", "memory"]);
    draft.code(format!("bytes {location} text = bytes(name);"));
    let (relation, total) = (draft.pick(&["==", ">="]), lengths.iter().sum::<usize>());
    draft.condition(format!("text.length {relation} {}", total + lengths.len() - 1));

    let (mut text, mut numbers) = (String::new(), Vec::new());
    for length in lengths {
        if !text.is_empty() {
            let separator = characters(draft, b":-./_@", 1);
            draft.condition(format!("text[{}] == \"{separator}\"", text.len()));
            text += &separator;
        }
        let (start, end) = (text.len(), (text.len() + length).to_string());
        let mut body = vec!["uint8 c = uint8(text[i]);".to_owned()];
        // The first part is a number, since a string of words alone may be among the literals.
        match draft.between(0..=if numbers.is_empty() { 1 } else { 4 }) {
            form @ (0 | 1) => {
                let (name, radix) = (draft.name("number"), [10, 16][form]);
                let digits = characters(draft, &b"0123456789abcdef"[..radix], length);
                let (valid, digit) = [
                    ("c >= 48 && c <= 57", "c - 48"),
                    ("(c >= 48 && c <= 57) || (c >= 97 && c <= 102)", "c <= 57 ? c - 48 : c - 87"),
                ][form];
                draft.code(format!("uint256 {name};"));
                body.push(demand(draft, valid));
                body.push(format!("{name} = {name} * {radix} + ({digit});"));
                let value = u128::from_str_radix(&digits, radix as u32).ok()?;
                numbers.push(draft.field(&name, 32, number(value)));
                text += &digits;
            }
            2 => {
                body.push(demand(draft, "c >= 97 && c <= 122"));
                text += &characters(draft, LETTERS, length);
            }
            form => {
                let word = characters(draft, LETTERS, length);
                let folded = if form == 3 { "c" } else { "(c | 0x20)" };
                let expected = format!("uint8(bytes(\"{word}\")[i - {start}])");
                body.push(demand(draft, &format!("{folded} == {expected}")));
                text += &word;
            }
        }
        add_loop(draft, start, &end, &body);
    }
    draft.parameter(location, "name", DynSolValue::String(text));
    constrain(draft, numbers)
}

fn add_array(draft: &mut Draft, name: &str, ty: Type, items: &[Number]) {
    let location = draft.pick(&["calldata", "calldata", "memory"]);
    let items = items.iter().map(|item| ty.abi_value(*item));
    draft.parameter(location, name, DynSolValue::Array(items.collect()));
}

/// Folds `items` with a step that is linear in the item, over the integers or over bits.
pub fn checksum(draft: &mut Draft) -> Option<()> {
    let item_type = uint(draft.pick(&[8, 8, 32, 64]));
    let ty = uint(if item_type.bits == 8 { 32 } else { draft.pick(&[64, 256]) });
    (draft.arithmetic.ty, draft.arithmetic.unchecked) = (ty, true);
    let items = (0..draft.between(4..=12)).map(|_| draft.random_bits(item_type.bits));
    let items = Vec::from_iter(items);
    let read = |index: &str| match item_type.bits {
        8 => format!("uint8(data[{index}])"),
        _ => format!("data[{index}]"),
    };
    if item_type.bits == 8 {
        let bytes = Vec::from_iter(items.iter().map(|item| item.byte(0)));
        draft.parameter("calldata", "data", bytes.into());
    } else {
        add_array(draft, "data", item_type, &items);
    }
    let relation = draft.pick(&["==", "==", ">="]);
    draft.condition(format!("data.length {relation} {}", items.len()));
    // A short sum alone would be passed by luck.
    let pinned = if item_type.bits == 8 { 2 } else { draft.between(0..=1) };
    for (index, item) in items.iter().enumerate().take(pinned) {
        draft.condition(format!("{} == {}", read(&index.to_string()), Hex(*item)));
    }

    let first = if draft.chance(0.5) { Number::ZERO } else { draft.random_bits(16) };
    let sum = draft.unknown("sum", ty, first);
    let item = draft.unknown(&read("i"), item_type, Number::ZERO);
    let position = draft.unknown("(i + 1)", uint(256), Number::ZERO);
    let carried = match draft.between(0..=3) {
        0 | 1 => sum.clone(),
        2 => sum.clone().with(Mul, Decimal(number(draft.pick(&[10, 31, 33, 131, 256, 257])))),
        _ => {
            let distance = draft.between(1..=8);
            let low = trees::shifted(sum.clone(), Shr, ty.bits - distance);
            trees::shifted(sum.clone(), Shl, distance).with(Or, low)
        }
    };
    let (is_rotated, is_plain) = match &carried {
        Expression::Apply(operator, _) => (*operator == Or, false),
        _ => (false, true),
    };
    let step = if is_rotated || is_plain && draft.chance(0.3) {
        carried.with(Xor, item.clone())
    } else {
        let weighted = is_plain && draft.chance(0.5);
        let term = if weighted { item.clone().with(Mul, position.clone()) } else { item.clone() };
        let modulus = Decimal(number(draft.pick(&[65_521, 1_000_003])));
        let total = carried.with(Add, term);
        if draft.chance(0.3) { total.with(Rem, modulus) } else { total }
    };
    draft.code(format!("{ty} sum = {first};"));
    add_loop(draft, 0, "data.length", &[format!("sum = {step};")]);
    for (value, count) in items.iter().zip(1..) {
        draft.assign(&item, *value);
        draft.assign(&position, number(count));
        draft.assign(&sum, draft.value(&step)?);
    }
    draft.require_bits(sum)
}

/// Conditions on each item, on neighbours, on a second array and on the total.
pub fn array(draft: &mut Draft) -> Option<()> {
    let (ty, length) = (uint(draft.pick(&[64, 128, 256, 256])), draft.between(3..=8));
    let relation = draft.pick(&["==", ">="]);
    draft.condition(format!("items.length {relation} {length}"));
    let tick = number(if draft.chance(0.3) { draft.pick(&[10, 60, 200, 1_000_000]) } else { 1 });
    let mut items = vec![draft.sized(16..=36) * tick];
    let item = draft.unknown("items[i]", ty, items[0]);
    let previous = draft.unknown("items[i - 1]", ty, items[0]);
    let mut body = Vec::new();

    let gap = draft.sized(4..=20) * tick;
    let recurrence = (tick == Number::ONE && draft.chance(0.3))
        .then(|| previous.clone().with(Mul, Decimal(draft.sized(1..=3))).with(Add, Decimal(gap)));
    while items.len() < length {
        let last = *items.last()?;
        draft.assign(&previous, last);
        items.push(match &recurrence {
            Some(next) => draft.value(next)?,
            None => {
                last + gap
                    + gap / tick * number(draft.rng.random_range(0..100)) / number(100) * tick
            }
        });
    }
    (ty.wrap(*items.last()?) == *items.last()?).then_some(())?;
    let order = match (recurrence, draft.between(0..=2)) {
        (Some(next), _) => format!("{item} == {next}"),
        (None, 0) => format!("{item} > {previous}"),
        (None, 1) => format!("{item} >= {previous} + {gap}"),
        (None, _) => format!("{item} > {previous} && {item} - {previous} < {}", gap + gap),
    };
    body.push(format!("if (i > 0) {{ {} }}", demand(draft, &order)));
    if tick != Number::ONE {
        body.push(demand(draft, &format!("{item} % {tick} == 0")));
    }
    if draft.chance(0.5) {
        let (least, _) = draft.range_around(items[0]);
        let (_, most) = draft.range_around(*items.last()?);
        body.push(demand(draft, &format!("{item} >= {least} && {item} <= {most}")));
    }
    add_array(draft, "items", ty, &items);

    if draft.chance(0.3) {
        let grammar = draft.pick(&[&LINEAR, &PRICING]);
        let partner = Grammar { density: 1.0, ..*grammar }.tree(draft, vec![item.clone()])?;
        let partners = items.iter().map(|value| {
            draft.assign(&item, *value);
            draft.value(&partner)
        });
        let partners = partners.collect::<Option<Vec<_>>>()?;
        add_array(draft, "others", uint(256), &partners);
        draft.condition("others.length == items.length".into());
        body.push(demand(draft, &format!("others[i] == {partner}")));
    }
    let result = if draft.chance(0.6) {
        draft.code("uint256 total;".into());
        body.push(format!("total += {item};"));
        draft.unknown("total", uint(256), items.iter().copied().sum())
    } else {
        let index = draft.between(0..=length - 1);
        draft.unknown(&format!("items[{index}]"), ty, items[index])
    };
    add_loop(draft, 0, "items.length", &body);
    draft.require_value(result)
}
