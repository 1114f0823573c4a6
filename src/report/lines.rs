//! Lines of text with a tone each, which the terminal shows as a colour and HTML as a class.

use anstyle::{AnsiColor, Style};

use crate::sequence::escape_controls;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tone {
    Plain,
    Heading,
    Good,
    Bad,
    Warning,
    Note,
    Faint,
}

impl Tone {
    pub fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Heading => Style::new().bold(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Note => AnsiColor::Cyan.on_default(),
            Self::Faint => Style::new().dimmed(),
        }
    }
}

/// Lines with control characters escaped, so users' text cannot start a line or control a terminal.
#[derive(Clone, Debug, Default)]
pub(super) struct Lines(Vec<(Tone, String)>);

impl Lines {
    pub fn push(&mut self, tone: Tone, text: impl AsRef<str>) {
        self.0.push((tone, escape_controls(text.as_ref())));
    }

    /// Like [`Self::push`], for a text whose control characters are escaped already.
    pub fn push_escaped(&mut self, tone: Tone, text: String) {
        self.0.push((tone, text));
    }

    pub fn append(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Appends `other` under a heading, unless it is empty.
    pub fn append_section(&mut self, heading: &str, other: &Self) {
        if !other.0.is_empty() {
            self.push(Tone::Heading, heading);
            self.append(other);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Tone, String)> {
        self.0.iter()
    }

    pub fn plain(&self) -> String {
        self.iter().flat_map(|(_, text)| [text, "\n"]).collect()
    }

    pub fn styled(&self) -> String {
        self.iter().map(|(tone, text)| format!("{0}{text}{0:#}\n", tone.style())).collect()
    }
}
