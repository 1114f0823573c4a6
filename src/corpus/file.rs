//! Reads one sequence file, in our format, Medusa's or Echidna's, or written by hand.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;

use super::import::{echidna, medusa};
use super::written::WrittenSequence;
use crate::sequence::{FORMAT_VERSION, Resolver, SavedSequence, Step, Unresolved, escape_controls};

/// The largest file that is read or written.
pub(super) const MAX_FILE_BYTES: u64 = 32 << 20;

/// A parsed file, not yet resolved against the current contracts.
#[derive(Debug)]
pub enum SequenceFile {
    Own(SavedSequence),
    Written(WrittenSequence),
    Medusa(Vec<medusa::MedusaElement>),
    Echidna(Vec<echidna::EchidnaTx>),
}

/// Why a file gives no sequence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SkipReason {
    /// The operating system could not read the file.
    Unreadable(String),
    /// The file is larger than [`MAX_FILE_BYTES`].
    TooLarge,
    /// The file is not a sequence in any known format.
    Malformed(String),
    /// A later release wrote the file, in this version of the format.
    Newer(u32),
    /// A transaction deploys a contract, which a step cannot do.
    Deploys,
    /// The sequence does not fit the current contracts.
    Unresolved(Unresolved),
    /// A hand-written sequence has a fault.
    Written {
        /// The step and what is wrong with it.
        cause: String,
        /// The file names no harness, and another one may have the function that this one lacks.
        may_fit_elsewhere: bool,
    },
}

impl SequenceFile {
    /// Reads the file at `path`, telling its format by its content.
    pub fn read(path: &Path) -> Result<Self, SkipReason> {
        let unreadable = |error: std::io::Error| SkipReason::Unreadable(error.to_string());
        let file = File::open(path).map_err(unreadable)?;
        let size = file.metadata().map_err(unreadable)?.len();
        if size > MAX_FILE_BYTES {
            return Err(SkipReason::TooLarge);
        }
        let mut bytes = Vec::with_capacity(size as usize + 1);
        // A pipe reports no size, so the read itself is limited too.
        file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        Self::parse(&bytes)
    }

    /// Parses a file's content. The JSON parser refuses nesting of 128 levels or more.
    pub fn parse(bytes: &[u8]) -> Result<Self, SkipReason> {
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(SkipReason::TooLarge);
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let parsed = if bytes.trim_ascii_start().starts_with(b"[") {
            parse_imported(bytes).map_err(SkipReason::from)
        } else {
            parse_own(bytes).map(Self::Own)
        };
        match parsed {
            Err(SkipReason::Malformed(_)) if let Some(written) = WrittenSequence::parse(bytes) => {
                Ok(Self::Written(written))
            }
            parsed => parsed,
        }
    }

    pub fn is_written(&self) -> bool {
        matches!(self, Self::Written(_))
    }

    /// The content, if the format is ours.
    pub fn saved(&self) -> Option<&SavedSequence> {
        if let Self::Own(saved) = self { Some(saved) } else { None }
    }

    pub fn harness(&self) -> Option<&str> {
        if let Self::Written(written) = self {
            written.harness()
        } else {
            self.saved()?.harness.as_deref()
        }
    }

    pub fn test(&self) -> Option<&str> {
        self.saved()?.test.as_deref()
    }

    /// The file's steps, resolved against the current contracts.
    pub fn resolve(&self, resolver: &Resolver) -> Result<Vec<Step>, SkipReason> {
        match self {
            Self::Own(saved) => Ok(resolver.resolve(saved)?),
            Self::Written(written) => written.resolve(resolver),
            Self::Medusa(elements) => medusa::resolve(elements, resolver),
            Self::Echidna(list) => list.iter().map(|it| it.resolve(resolver)).collect(),
        }
    }
}

/// Tries Medusa's format, then Echidna's. If both fail, returns the error of the parser that got
/// further, since the wrong parser gives up within the first call.
fn parse_imported(bytes: &[u8]) -> serde_json::Result<SequenceFile> {
    serde_json::from_slice(bytes).map(SequenceFile::Medusa).or_else(|first| {
        let place = |error: &serde_json::Error| (error.line(), error.column());
        let further = |second| std::cmp::max_by_key(first, second, place);
        serde_json::from_slice(bytes).map(SequenceFile::Echidna).map_err(further)
    })
}

fn parse_own(bytes: &[u8]) -> Result<SavedSequence, SkipReason> {
    #[derive(Deserialize)]
    struct VersionOnly {
        version: u32,
    }
    let saved = serde_json::from_slice::<SavedSequence>(bytes);
    let version = match &saved {
        Ok(saved) => saved.version,
        // A later version may have another layout.
        Err(_) => serde_json::from_slice::<VersionOnly>(bytes)?.version,
    };
    if version > FORMAT_VERSION { Err(SkipReason::Newer(version)) } else { Ok(saved?) }
}

impl SkipReason {
    /// The message without what is particular to one file, for counting files by cause.
    pub fn cause(&self) -> String {
        match self {
            Self::Unreadable(error) => format!("cannot be read: {error}"),
            Self::TooLarge => format!("larger than the limit of {} MiB", MAX_FILE_BYTES >> 20),
            Self::Malformed(_) => "not a valid sequence file".to_owned(),
            Self::Newer(version) => format!("format version {version} needs a newer medusa"),
            Self::Deploys => "a transaction deploys a contract, which is not supported".to_owned(),
            Self::Unresolved(cause) => cause.to_string(),
            Self::Written { cause, .. } => escape_controls(cause),
        }
    }
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause())?;
        match self {
            Self::Malformed(detail) => write!(f, ": {}", escape_controls(detail)),
            _ => Ok(()),
        }
    }
}

impl std::error::Error for SkipReason {}

impl From<Unresolved> for SkipReason {
    fn from(cause: Unresolved) -> Self {
        Self::Unresolved(cause)
    }
}

impl From<serde_json::Error> for SkipReason {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}
