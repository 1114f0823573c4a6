//! Separates the constant text of a message from the values formatted into it at run time.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Bound;

use regex::regex;

use crate::compile::Source;

/// Only this much of a message is searched for literals.
const MAX_SEARCHED: usize = 1024;

/// Every string literal of a project.
#[derive(Debug)]
pub(super) struct MessageLiterals(BTreeSet<Vec<u8>>);

impl MessageLiterals {
    pub fn new(sources: &[Source]) -> Self {
        // `Source::strings` has escapes resolved but lacks revert messages, so the text is searched
        // too.
        let quoted = regex!(r#""((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'"#);
        let written = sources.iter().flat_map(|source| quoted.find_iter(&source.text));
        let written = written.map(|found| found.as_str().as_bytes()[1..found.len() - 1].to_vec());
        let compiled = sources.iter().flat_map(|source| &source.strings).map(|it| it.to_vec());
        Self(written.chain(compiled).collect())
    }

    /// A hash of the literals that `message` is made of.
    pub fn key(&self, message: &[u8]) -> u64 {
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        if self.0.contains(message) {
            message.hash(&mut hasher);
            return hasher.finish();
        }
        let message = &message[..message.len().min(MAX_SEARCHED)];
        let mut start = 0;
        while start < message.len() {
            let literal = self.longest_at(message, start);
            literal.inspect(|literal| literal.hash(&mut hasher));
            start += literal.map_or(1, <[u8]>::len);
        }
        hasher.finish()
    }

    /// The longest literal that `message` has at `start`. It must not split a word, and must have a
    /// letter and no `0x`, so that it cannot be part of a formatted number.
    fn longest_at<'a>(&self, message: &'a [u8], start: usize) -> Option<&'a [u8]> {
        let in_word = |index: usize| message.get(index).is_some_and(u8::is_ascii_alphanumeric);
        let cuts = |index: usize| index > 0 && in_word(index - 1) && in_word(index);
        if cuts(start) {
            return None;
        }
        let mut text = &message[start..];
        while !text.is_empty() {
            let below = (Bound::Unbounded, Bound::Included(text));
            let nearest = self.0.range::<[u8], _>(below).next_back()?;
            let common = nearest.iter().zip(text).take_while(|(a, b)| a == b).count();
            text = &text[..common];
            if common == nearest.len() {
                let is_text = text.iter().any(u8::is_ascii_alphabetic) && !text.starts_with(b"0x");
                if is_text && !cuts(start + common) {
                    return Some(text);
                }
                text = text.split_last()?.1;
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn key(message: &str) -> u64 {
        let text =
            r#"f("1", "2", "a", "0x", "-", "GV-01: low", 'GV-02: low', "Invalid: ", ", reason: ")"#;
        MessageLiterals::new(&[Source { text: text.into(), ..Source::default() }])
            .key(message.as_bytes())
    }

    #[test]
    fn constant_digits_tell_messages_apart() {
        assert_ne!(key("1"), key("2"));
        assert_ne!(key("GV-01: low"), key("GV-02: low"));
        assert_ne!(key("GV-01: low: 5 != 6"), key("GV-02: low: 5 != 6"));
        assert_ne!(key("Invalid: 5, reason: GV-01: low"), key("Invalid: 5, reason: GV-02: low"));
    }

    proptest! {
        #[test]
        fn run_time_values_do_not(number in -3..1000i64, word: u64, list: Vec<u8>) {
            let message = format!("Invalid: {number} != {word:#x} {list:?}, reason: GV-01: low");
            prop_assert_eq!(key(&message), key("Invalid: 7, reason: GV-01: low"));
        }
    }
}
