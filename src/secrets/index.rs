//! Recognises secrets in words, data and text.
//!
//! The index holds every window of eight consecutive bytes of a secret. So a secret is found at any
//! alignment, in a packed slot, spread over the slots of a long string, and after a small number
//! was added to it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use alloy_primitives::map::HashMap;
use alloy_primitives::{B256, I256, U256, hex};
use itertools::Itertools;
use regex::regex;

use super::classify::Form;
use super::{Secret, SecretReference};

const WINDOW: usize = 8;
/// How many letters or digits must match before text is redacted. Eight can match by chance, as
/// `transfer` does in a mnemonic.
const MIN_TEXT_MATCH: usize = 16;

struct Window {
    name: Arc<str>,
    /// How many bytes around the window must match before the match counts as the secret.
    shortest: usize,
}

#[derive(Default)]
pub(super) struct SecretIndex {
    windows: HashMap<u64, Window>,
    /// Text shorter than a word, by [`piece_key`].
    pieces: HashMap<[u8; 31], Arc<str>>,
    /// Each secret's text, with its name.
    texts: Vec<(Arc<str>, String)>,
    /// For each secret's name, its 32-byte words as they appear in calldata. A [`SecretReference`] holds
    /// an index into this list.
    words: HashMap<Arc<str>, Vec<U256>>,
}

pub(super) fn marker(name: &str) -> String {
    format!("[secret {name}]")
}

/// The lookup key of a window, ignoring letter case.
fn window_key(window: &[u8; WINDOW]) -> u64 {
    u64::from_le_bytes(window.map(|byte| byte.to_ascii_lowercase()))
}

/// The lookup key of a short text. A word's last byte is left out, since storage keeps a short
/// string's length there.
fn piece_key(bytes: &[u8]) -> [u8; 31] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

impl SecretIndex {
    pub fn add(&mut self, Secret { name, forms }: &Secret) {
        for form in forms {
            match form {
                Form::Number(number) => self.add_number(name, *number),
                Form::Bytes(bytes) => {
                    self.add_windows(name, bytes, |_| WINDOW);
                    self.add_windows(name, hex::encode(bytes).as_bytes(), |_| MIN_TEXT_MATCH);
                    self.add_words(name, bytes);
                }
                Form::Text { text, public } => self.add_text(name, text, public),
                Form::Piece(piece) => {
                    self.pieces.insert(piece_key(piece.as_bytes()), name.clone());
                }
            }
        }
    }

    fn add_number(&mut self, name: &Arc<str>, number: U256) {
        // Shifts find a secret that is packed at any bit offset, and the complement finds its
        // negation.
        for word in (0..8_usize).map(|bits| number >> bits).chain([!number]) {
            self.add_windows(name, &word.to_be_bytes::<32>(), |_| WINDOW);
        }
        for text in [format!("{number:x}"), number.to_string(), I256::from_raw(number).to_string()]
        {
            self.add_windows(name, text.as_bytes(), |_| MIN_TEXT_MATCH);
        }
        self.add_words(name, &number.to_be_bytes::<32>());
    }

    fn add_text(&mut self, name: &Arc<str>, text: &str, public: &Range<usize>) {
        let bytes = text.as_bytes();
        let scheme = text.find("://").map_or(0, |at| at + "://".len());
        self.add_windows(name, bytes, |at| {
            let window = &bytes[at..at + WINDOW];
            if at + WINDOW <= scheme || public.start <= at && at + WINDOW <= public.end {
                usize::MAX
            } else if window.iter().any(u8::is_ascii_digit)
                && window.iter().any(u8::is_ascii_alphabetic)
            {
                WINDOW
            } else {
                MIN_TEXT_MATCH.min(bytes.len() - public.len())
            }
        });
        self.add_words(name, bytes);
        self.texts.push((name.clone(), text.to_owned()));
    }

    fn add_windows(&mut self, name: &Arc<str>, bytes: &[u8], shortest: impl Fn(usize) -> usize) {
        for (at, window) in bytes.array_windows().enumerate() {
            // A window that is mostly padding would match ordinary data.
            let filler = window.iter().filter(|byte| matches!(byte, 0 | 0xff | b'0' | b'f'));
            if filler.count() <= WINDOW / 2 {
                let new = || Window { name: name.clone(), shortest: usize::MAX };
                let known = self.windows.entry(window_key(window)).or_insert_with(new);
                known.shortest = known.shortest.min(shortest(at));
            }
        }
    }

    fn add_words(&mut self, name: &Arc<str>, bytes: &[u8]) {
        for chunk in bytes.chunks(32) {
            self.words
                .entry(name.clone())
                .or_default()
                .push(B256::right_padding_from(chunk).into());
            // The last slot of a long string may hold too little for a window.
            if chunk.len() < WINDOW && chunk.iter().any(|&byte| byte != 0) {
                self.pieces.insert(piece_key(chunk), name.clone());
            }
        }
    }

    pub fn taints(&self, word: &U256) -> bool {
        // Most words are small numbers, which have too few bytes for a window.
        if word.bit_len() <= 8 * (WINDOW - 1) {
            return false;
        }
        let bytes = word.to_be_bytes::<32>();
        let digits = &bytes[word.leading_zeros() / 8..];
        digits.array_windows().any(|window| self.windows.contains_key(&window_key(window)))
            || self.pieces.contains_key(&piece_key(&bytes))
    }

    /// The name of the secret that `text` is a piece of.
    pub fn piece(&self, text: &[u8]) -> Option<&Arc<str>> {
        self.pieces.get(&piece_key(text)).filter(|_| text.len() < 32)
    }

    /// The `pieces` of `text` that are part of a secret and not yet indexed, each with the secret's
    /// name.
    pub fn new_pieces(&self, text: &str, pieces: &[String]) -> Vec<(Arc<str>, String)> {
        let sources = self.texts.iter().filter(|(_, secret)| text.contains(secret));
        let pieces = pieces.iter().filter(|piece| {
            (3..MIN_TEXT_MATCH).contains(&piece.len()) && self.piece(piece.as_bytes()).is_none()
        });
        let found = sources.cartesian_product(pieces).filter(|(it, piece)| it.1.contains(*piece));
        found.map(|((name, _), piece)| (name.clone(), piece.clone())).collect()
    }

    /// The ranges of `data` that reveal a secret, in order and without overlap.
    pub fn find<'a>(&'a self, data: &[u8]) -> impl Iterator<Item = (Range<usize>, &'a Arc<str>)> {
        let matches = data.array_windows().enumerate().filter_map(|(at, window)| {
            Some((at..at + WINDOW, self.windows.get(&window_key(window))?))
        });
        let runs = matches.coalesce(|(run, window), (next, other)| {
            if next.start < run.end {
                Ok((run.start..next.end, std::cmp::min_by_key(window, other, |it| it.shortest)))
            } else {
                Err(((run, window), (next, other)))
            }
        });
        runs.filter(|(run, window)| run.len() >= window.shortest).map(|(run, it)| (run, &it.name))
    }

    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let numbers =
            regex!("(?:0x)?([[:xdigit:]]{16,})").captures_iter(text).filter_map(|found| {
                let as_text = || self.find(found[1].as_bytes()).next().map(|(_, name)| name);
                Some((found.get_match().range(), self.in_digits(&found[1]).or_else(as_text)?))
            });
        let runs = numbers.merge_by(self.find(text.as_bytes()), |a, b| a.0.start <= b.0.start);
        let (mut redacted, mut shown) = (String::new(), 0);
        for (run, name) in runs {
            if shown <= run.start {
                redacted += &text[shown..text.floor_char_boundary(run.start)];
                redacted += &marker(name);
            }
            shown = shown.max(text.ceil_char_boundary(run.end));
        }
        if shown == 0 { text.into() } else { (redacted + &text[shown..]).into() }
    }

    /// The secret in the bytes that `digits` stand for, as a decimal number or as hex.
    fn in_digits(&self, digits: &str) -> Option<&Arc<str>> {
        let decimal = U256::from_str_radix(digits, 10).ok().map(|it| it.to_be_bytes_vec());
        // The digits may start or end in the middle of a byte, so both alignments are tried.
        let hex = [digits, &digits[1..]].map(|it| hex::decode(&it[..it.len() & !1]).ok());
        hex.into_iter().chain([decimal]).flatten().find_map(|bytes| {
            let piece = || self.pieces.get(&piece_key(&bytes)).filter(|_| bytes.len() == 32);
            self.find(&bytes).next().map(|(_, name)| name).or_else(piece)
        })
    }

    pub fn reference_to(&self, word: U256) -> Option<SecretReference> {
        let references = self.words.iter().flat_map(|(name, words)| {
            words.iter().enumerate().filter_map(move |(index, known)| {
                let plus = i8::try_from(I256::from_raw(word.wrapping_sub(*known))).ok()?;
                Some(SecretReference { name: name.to_string(), word: Some(index), plus })
            })
        });
        // Two variables may hold one key. Choosing by name keeps saved files the same from run to
        // run.
        references.min_by(|a, b| a.name.cmp(&b.name))
    }

    pub fn word_of(&self, reference: &SecretReference) -> Option<U256> {
        let word = self.words.get(&*reference.name)?.get(reference.word?)?;
        Some(word.wrapping_add(I256::unchecked_from(reference.plus).into_raw()))
    }
}

#[cfg(test)]
mod tests {
    use super::super::classify::forms;
    use super::*;

    const KEY: &str = "0x4c0883a69102937d6231471b5dbb6204fe5129617082792ae468d01a3f362318";
    const URL: &str = "https://node.example.org:8545/v2/Xk3fT9aQzL0pWm7Rb2Yc8NeHs5uD1gVj";
    const PHRASE: &str = "transfer legal winner thank year wave sausage worth useful legal thank";

    fn index() -> SecretIndex {
        let mut index = SecretIndex::default();
        for (name, value) in [("KEY", KEY), ("URL", URL), ("PHRASE", PHRASE)] {
            index.add(&Secret { name: name.into(), forms: forms(name, value) });
        }
        index
    }

    #[test]
    fn words_near_a_key_or_with_a_part_of_it_are_tainted() {
        let (index, key) = (index(), KEY.parse::<U256>().unwrap());
        let packed = (key << 160_usize) | U256::from(7);
        for word in [key, key + U256::ONE, key >> 131_usize, key.wrapping_neg(), packed] {
            assert!(index.taints(&word), "{word:x}");
            assert_eq!(
                index.redact(&format!("({word}, {word:#x})")),
                "([secret KEY], [secret KEY])"
            );
        }
        for chunk in URL.as_bytes().chunks(32) {
            assert!(index.taints(&B256::right_padding_from(chunk).into()));
        }
        for word in [U256::ZERO, U256::MAX, U256::from(10).pow(U256::from(30))] {
            assert!(!index.taints(&word));
        }
    }

    #[test]
    fn text_loses_its_secrets_and_nothing_else() {
        for (text, expected) in [
            (format!("é{URL}é"), "é[secret URL]é"),
            (URL.to_uppercase(), "[secret URL]"),
            (format!("hex\"{}\"", hex::encode(URL)), "hex\"[secret URL]\""),
            (format!("0x{}", hex::encode(KEY)), "[secret KEY]"),
            (format!("\"{PHRASE}\""), "\"[secret PHRASE]\""),
        ] {
            assert_eq!(index().redact(&text), expected);
        }
        let plain = "transfer (1000000000000000000) to https://node.example.org:8545 failed";
        assert_eq!(index().redact(plain), plain);
    }

    #[test]
    fn a_reference_gives_back_a_word_beside_a_secret() {
        let (index, key) = (index(), KEY.parse::<U256>().unwrap());
        for word in [key, key - U256::ONE, U256::from_be_slice(&URL.as_bytes()[32..64])] {
            assert_eq!(index.word_of(&index.reference_to(word).unwrap()), Some(word));
        }
        assert_eq!(index.reference_to(key >> 128_usize), None);
    }
}
