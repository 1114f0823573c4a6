//! Haskell's string literals, in which Echidna stores bytes.

use serde::Deserialize;

/// The escape names of bytes 0 to 32. `SOH` must be matched before its prefix `SO`.
const NAMES: [&str; 33] = [
    "NUL", "SOH", "STX", "ETX", "EOT", "ENQ", "ACK", "BEL", "BS", "HT", "LF", "VT", "FF", "CR",
    "SO", "SI", "DLE", "DC1", "DC2", "DC3", "DC4", "NAK", "SYN", "ETB", "CAN", "EM", "SUB", "ESC",
    "FS", "GS", "RS", "US", "SP",
];
/// The one-letter escapes of bytes 7 to 13.
const LETTERS: [&str; 7] = ["a", "b", "t", "n", "v", "f", "r"];
const OTHERS: [(u8, &str); 4] = [(0x7f, "DEL"), (b'\\', "\\"), (b'"', "\""), (b'\'', "'")];

/// The bytes of a quoted literal.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct ByteString(pub Vec<u8>);

impl TryFrom<String> for ByteString {
    type Error = &'static str;

    fn try_from(literal: String) -> Result<Self, Self::Error> {
        unquote(&literal).map(Self).ok_or("invalid Haskell string literal")
    }
}

fn unquote(literal: &str) -> Option<Vec<u8>> {
    let mut rest = literal.strip_prefix('"')?.strip_suffix('"')?;
    let mut bytes = Vec::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let (byte, tail) = unescape(escape)?;
        bytes.extend(byte);
        rest = tail;
    }
    bytes.extend(rest.bytes());
    Some(bytes)
}

/// Splits the text after a backslash into the escaped byte (none for `\&`) and the rest.
fn unescape(text: &str) -> Option<(Option<u8>, &str)> {
    if let Some(rest) = text.strip_prefix('&') {
        return Some((None, rest));
    }
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    if digits > 0 {
        return Some((Some(text[..digits].parse().ok()?), &text[digits..]));
    }
    let mut escapes = (0..).zip(NAMES).chain((7..).zip(LETTERS)).chain(OTHERS);
    escapes.find_map(|(byte, name)| Some((Some(byte), text.strip_prefix(name)?)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::unquote;

    #[test]
    fn each_kind_of_escape_gives_its_byte() {
        assert_eq!(unquote(r#""\NULA\200\&1""#).unwrap(), [0, b'A', 200, b'1']);
        assert_eq!(unquote(r#""\SOH\SO\&H\DC4\US\DEL""#).unwrap(), b"\x01\x0eH\x14\x1f\x7f");
        assert_eq!(unquote(r#""\a\b\t\n\v\f\r\\\"""#).unwrap(), b"\x07\x08\t\n\x0b\x0c\r\\\"");
        for invalid in ["", "\"", "a", r#""\256""#, r#""\q""#, r#""\""#] {
            assert_eq!(unquote(invalid), None, "{invalid}");
        }
    }

    /// Writes bytes as Haskell's `show` does.
    fn show(bytes: &[u8]) -> String {
        let names = r"NUL SOH STX ETX EOT ENQ ACK a b t n v f r SO SI DLE DC1 DC2 DC3 DC4 NAK SYN
            ETB CAN EM SUB ESC FS GS RS US";
        let names = Vec::from_iter(names.split_whitespace());
        let escaped =
            bytes.iter().enumerate().map(|(index, &byte)| match (byte, bytes.get(index + 1)) {
                (14, Some(b'H')) => r"\SO\&".to_owned(),
                (..32, _) => format!(r"\{}", names[usize::from(byte)]),
                (b'"' | b'\\', _) => format!(r"\{}", char::from(byte)),
                (127, _) => r"\DEL".to_owned(),
                (128.., Some(b'0'..=b'9')) => format!(r"\{byte}\&"),
                (128.., _) => format!(r"\{byte}"),
                _ => char::from(byte).to_string(),
            });
        format!("\"{}\"", String::from_iter(escaped))
    }

    #[test]
    fn no_escape_runs_into_the_next_byte() {
        for pair in (0..=u16::MAX).map(u16::to_be_bytes) {
            assert_eq!(unquote(&show(&pair)).unwrap(), pair, "{}", show(&pair));
        }
    }

    proptest! {
        #[test]
        fn decimal_escapes_round_trip(bytes: Vec<u8>) {
            let escapes: Vec<_> = bytes.iter().map(|byte| format!("\\{byte}")).collect();
            prop_assert_eq!(unquote(&format!("\"{}\"", escapes.concat())), Some(bytes));
        }

        #[test]
        fn what_haskell_shows_is_read_back(bytes: Vec<u8>) {
            prop_assert_eq!(unquote(&show(&bytes)), Some(bytes));
        }

        #[test]
        fn no_text_panics_or_grows(text in r#""(\\|[0-9&é"]|SO|H|\PC){0,12}""#) {
            prop_assert!(unquote(&text).is_none_or(|bytes| bytes.len() < text.len()));
        }
    }
}
