//! The keys, tokens, mnemonics and URLs that tests have taken from the environment.
//!
//! Contracts get the real values. Cheatcodes [`register`] what they hand out, and two kinds of
//! places ask: where a word would become material for generated calls ([`taints`]), and where
//! text or calldata leaves the process ([`redact`], [`find`]).
//!
//! The registry belongs to the process, as the environment does. It only grows, and each thread
//! copies new entries into an index of its own, so that asking takes no lock.

mod classify;
mod index;

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use alloy_primitives::map::HashSet;
use alloy_primitives::{U256, hex};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::classify::Form;
use self::index::Index;

/// A handler that derives a key from a fuzzed index would otherwise fill the memory.
const MAX_DERIVED_KEYS: usize = 1024;

static REGISTRY: Mutex<Vec<Arc<Secret>>> = Mutex::new(Vec::new());
/// The length of `REGISTRY`, which is all that a run without secrets ever reads.
static COUNT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// An index, and how many of the registry's entries are in it.
    static INDEX: RefCell<(Index, usize)> = RefCell::default();
    /// The values that this thread has classified, since a handler may read one in every call.
    static CLASSIFIED: RefCell<HashSet<String>> = RefCell::default();
}

/// What is secret in one value.
#[derive(PartialEq)]
struct Secret {
    /// The variable that held it, which is shown in its place.
    name: Arc<str>,
    forms: Vec<Form>,
}

/// Stands for a word of calldata in a saved sequence, without giving the word away.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    /// The name of the secret.
    pub name: String,
    /// Which of the secret's words is meant. `None` if the word only holds a part of one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    word: Option<usize>,
    /// The distance from that word, since a comparison may fail just beside a secret.
    #[serde(default)]
    plus: i8,
}

fn add(name: &str, forms: Vec<Form>) {
    // The name goes into JSON, XML, HTML and Solidity after their escaping.
    let name = name.replace(|it: char| !it.is_ascii_alphanumeric() && !"_-./".contains(it), "_");
    let secret = Secret { name: name.into(), forms };
    if secret.forms.is_empty() {
        return;
    }
    let mut registry = REGISTRY.lock();
    if !registry.iter().any(|known| **known == secret) {
        registry.push(Arc::new(secret));
        COUNT.store(registry.len(), Ordering::Release);
    }
}

/// Asks this thread's index. `None` if there are no secrets.
#[inline]
fn ask<T>(question: impl FnOnce(&Index) -> T) -> Option<T> {
    let count = COUNT.load(Ordering::Acquire);
    (count != 0).then(|| {
        INDEX.with_borrow_mut(|(index, known)| {
            if *known < count {
                REGISTRY.lock()[*known..count].iter().for_each(|secret| index.add(secret));
                *known = count;
            }
            question(index)
        })
    })
}

/// Notes whatever is secret in the `value` of the variable `name`. Most values have nothing.
pub fn register(name: &str, value: &str) {
    if CLASSIFIED.with_borrow_mut(|seen| seen.insert(format!("{name}={value}"))) {
        add(name, classify::forms(name, value));
    }
}

/// Registers the variables whose values are in the `output` of a file or a command, as they are
/// when a test reads `.env` itself.
pub fn register_found_in(output: &[u8]) {
    // `ffi` decodes output that is all hex.
    let (text, digits) = (String::from_utf8_lossy(output), hex::encode(output));
    for (name, value) in std::env::vars_os() {
        if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
            && (text.contains(value) || digits.eq_ignore_ascii_case(value.trim_start_matches("0x")))
        {
            register(name, value);
        }
    }
}

/// Notes the `key` that was derived from `source` along `path`, if the source is secret.
pub fn register_derived_key(source: &str, path: &str, key: U256) {
    let name = ask(|index| index.find(source.as_bytes()).next().map(|(_, name)| name.clone()));
    if let Some(name) = name.flatten()
        && COUNT.load(Ordering::Relaxed) < MAX_DERIVED_KEYS
    {
        add(&format!("{name}/{}", path.replace('\'', "h")), vec![Form::Number(key)]);
    }
}

/// Notes the `pieces` that a secret `text` was split into, such as the words of a mnemonic, which
/// are too short to be recognised inside other data.
pub fn register_pieces(text: &str, pieces: &[String]) {
    let new = ask(|index| index.new_pieces(text, pieces));
    for (name, piece) in new.into_iter().flatten() {
        add(&name, vec![Form::Piece(piece)]);
    }
}

/// Whether `word` holds any recognisable part of a secret, and so must not seed other values.
#[inline]
pub fn taints(word: &U256) -> bool {
    ask(|index| index.taints(word)).unwrap_or(false)
}

/// The places where `data` gives a secret away, each with the secret's name.
pub fn find(data: &[u8]) -> Vec<(Range<usize>, Arc<str>)> {
    let found = ask(|index| index.find(data).map(|(at, name)| (at, name.clone())).collect());
    found.unwrap_or_default()
}

/// `text` with `[secret NAME]` in place of each secret, be it there as text, hex or decimal.
pub fn redact(text: &str) -> Cow<'_, str> {
    ask(|index| index.redact(text)).unwrap_or(text.into())
}

/// Like [`redact`], for the whole of a `string` value, which may also be a piece of a secret.
pub fn redact_value(text: &str) -> Cow<'_, str> {
    let piece = ask(|index| index.piece(text.as_bytes()).map(|name| index::marker(name))).flatten();
    piece.map_or_else(|| redact(text), Cow::from)
}

impl Reference {
    /// The reference to `word`, in which [`find`] has found the secret `name`.
    pub fn new(name: &str, word: U256) -> Self {
        let exact = ask(|index| index.reference_to(word)).flatten();
        exact.unwrap_or_else(|| Self { name: name.to_owned(), word: None, plus: 0 })
    }

    /// The word, by today's value of the secret. Only secrets that the tests have read are looked
    /// at, so a file from elsewhere cannot reach other variables.
    pub fn resolve(&self) -> Option<U256> {
        ask(|index| index.word_of(self)).flatten()
    }
}
