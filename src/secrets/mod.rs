//! The keys, tokens, mnemonics and URLs that tests have read from the environment.
//!
//! Contracts get the real values. Cheatcodes [`register`] each value that they return. The fuzzer
//! checks a word with [`taints`] before it builds calls from the word, and all text and calldata
//! pass through [`redact`] or [`find`] before they leave the process.
//!
//! The registry is global, like the environment. It only grows, and each thread copies new entries
//! into its own index, so that a lookup takes no lock.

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
use self::index::SecretIndex;

/// Bounds the registry, since a handler may derive a key from each fuzzed index.
const MAX_DERIVED_KEYS: usize = 1024;

static REGISTRY: Mutex<Vec<Arc<Secret>>> = Mutex::new(Vec::new());
/// The length of `REGISTRY`. A run without secrets reads only this.
static COUNT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// This thread's index, and the number of registry entries that it includes.
    static INDEX: RefCell<(SecretIndex, usize)> = RefCell::default();
    /// The values that this thread has classified, since a handler may read one in every call.
    static CLASSIFIED: RefCell<HashSet<String>> = RefCell::default();
}

/// What is secret in one value.
#[derive(PartialEq)]
struct Secret {
    /// The variable that held the secret. Reports show this name in place of the value.
    name: Arc<str>,
    forms: Vec<Form>,
}

/// Stands for a secret word of calldata in a saved sequence, without revealing the word.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretReference {
    pub name: String,
    /// The index of the word within the secret. `None` if the calldata held only part of a word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    word: Option<usize>,
    /// The difference from the secret's word, since a failure may need the secret plus or minus
    /// one.
    #[serde(default)]
    plus: i8,
}

fn add(name: &str, forms: Vec<Form>) {
    // The name is inserted into JSON, XML, HTML and Solidity that is already escaped.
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

/// Runs `lookup` on this thread's index, after updating it. `None` if there are no secrets.
#[inline]
fn with_index<T>(lookup: impl FnOnce(&SecretIndex) -> T) -> Option<T> {
    let count = COUNT.load(Ordering::Acquire);
    (count != 0).then(|| {
        INDEX.with_borrow_mut(|(index, known)| {
            if *known < count {
                REGISTRY.lock()[*known..count].iter().for_each(|secret| index.add(secret));
                *known = count;
            }
            lookup(index)
        })
    })
}

/// Registers the secrets, if any, in the `value` of the variable `name`.
pub fn register(name: &str, value: &str) {
    if CLASSIFIED.with_borrow_mut(|seen| seen.insert(format!("{name}={value}"))) {
        add(name, classify::forms(name, value));
    }
}

/// Registers each environment variable whose value occurs in `output`, the content of a file or the
/// output of a command. This covers tests that read `.env` themselves.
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

/// Registers a `key` that was derived from `source` along `path`, if the source is secret.
pub fn register_derived_key(source: &str, path: &str, key: U256) {
    let name =
        with_index(|index| index.find(source.as_bytes()).next().map(|(_, name)| name.clone()));
    if let Some(name) = name.flatten()
        && COUNT.load(Ordering::Relaxed) < MAX_DERIVED_KEYS
    {
        add(&format!("{name}/{}", path.replace('\'', "h")), vec![Form::Number(key)]);
    }
}

/// Registers the `pieces` that a secret `text` was split into, such as the words of a mnemonic.
/// They are too short to be recognised inside other data.
pub fn register_pieces(text: &str, pieces: &[String]) {
    let new = with_index(|index| index.new_pieces(text, pieces));
    for (name, piece) in new.into_iter().flatten() {
        add(&name, vec![Form::Piece(piece)]);
    }
}

/// Whether `word` holds any recognisable part of a secret, and so must not seed other values.
#[inline]
pub fn taints(word: &U256) -> bool {
    with_index(|index| index.taints(word)).unwrap_or(false)
}

/// The ranges of `data` that reveal a secret, each with the secret's name.
pub fn find(data: &[u8]) -> Vec<(Range<usize>, Arc<str>)> {
    let found = with_index(|index| index.find(data).map(|(at, name)| (at, name.clone())).collect());
    found.unwrap_or_default()
}

/// `text` with `[secret NAME]` in place of each secret, whether written as text, hex or decimal.
pub fn redact(text: &str) -> Cow<'_, str> {
    with_index(|index| index.redact(text)).unwrap_or(text.into())
}

/// Like [`redact`], for the whole of a `string` value, which may also be a piece of a secret.
pub fn redact_value(text: &str) -> Cow<'_, str> {
    let piece =
        with_index(|index| index.piece(text.as_bytes()).map(|name| index::marker(name))).flatten();
    piece.map_or_else(|| redact(text), Cow::from)
}

impl SecretReference {
    /// The reference to `word`, in which [`find`] has found the secret `name`.
    pub fn new(name: &str, word: U256) -> Self {
        let exact = with_index(|index| index.reference_to(word)).flatten();
        exact.unwrap_or_else(|| Self { name: name.to_owned(), word: None, plus: 0 })
    }

    /// The word, from the secret's current value. Only secrets that the tests have read are
    /// searched, so an untrusted file cannot read other environment variables.
    pub fn resolve(&self) -> Option<U256> {
        with_index(|index| index.word_of(self)).flatten()
    }
}
