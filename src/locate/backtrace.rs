//! Finds the line that a backtrace ends on.
//!
//! The optimizer merges equal endings, be it the last instructions of two `require`s or the last
//! statements of two functions, and keeps the source of one. So code that several paths lead to is
//! believed only if it continues the code before it.

use super::source_maps::{Place, SourceMaps, covers, function_at, mentions, statement_at};
use crate::chain::SourceBacktrace;
use crate::compile::{Location, Source, SourceFunction};

const FAILING_WORDS: [&str; 3] = ["require", "assert", "revert"];

/// The last own instruction of one basic block.
struct Stop<'a> {
    location: Location,
    source: &'a Source,
    function: Option<&'a SourceFunction>,
    /// Several paths lead to the block.
    is_shared: bool,
}

pub(super) fn place(
    source_maps: &SourceMaps,
    map_id: usize,
    backtrace: &SourceBacktrace,
) -> Option<Place> {
    let stops = Vec::from_iter(backtrace.iter().flatten().filter_map(|&(start, own)| {
        let location = source_maps.locate(map_id, own)?;
        let source = &source_maps.project().sources[location.source];
        let function = function_at(source, &location.span);
        Some(Stop {
            location,
            source,
            function,
            is_shared: source_maps.is_junction(map_id, start as usize),
        })
    }));
    let merged = stops
        .array_windows()
        .take_while(|[later, earlier]| later.is_shared && !later.continues(earlier));
    let stops = &stops[merged.count()..];
    let last = stops.first()?;
    let borrowed = stops
        .array_windows()
        .find(|[later, earlier]| later.is_shared && later.is_foreign_to(earlier));
    let twin = borrowed.and_then(|[entry, home]| home.twin_of(last, entry));
    Some(twin.unwrap_or_else(|| source_maps.place(&last.location)))
}

fn failing_word(source: &Source, offset: usize) -> Option<&'static str> {
    FAILING_WORDS.into_iter().find(|word| source.text[offset..].starts_with(word))
}

impl Stop<'_> {
    fn continues(&self, earlier: &Self) -> bool {
        let (from, to) = (&earlier.location.span, &self.location.span);
        let goes_on = failing_word(earlier.source, from.start).is_none() && from.start <= to.start;
        if self.function.map(std::ptr::from_ref) == earlier.function.map(std::ptr::from_ref) {
            return covers(from, to) || goes_on;
        }
        // A function with several callers is shared too, but the earlier statement names it.
        let statement = &earlier.source.text[statement_at(earlier.source, from).clone()];
        self.named_function().is_some_and(|(name, _)| mentions(statement, name))
    }

    /// The name and text of its function, unless that is a modifier or the like.
    fn named_function(&self) -> Option<(&str, &str)> {
        let function = self.function?;
        let text = &self.source.text[function.span.clone()];
        Some((function.name.rsplit('.').next()?, text)).filter(|_| text.starts_with("function"))
    }

    /// Whether neither of the two functions could have called the other.
    fn is_foreign_to(&self, other: &Self) -> bool {
        let both = self.named_function().zip(other.named_function());
        both.is_some_and(|(this, that)| !mentions(this.1, that.0) && !mentions(that.1, this.0))
    }

    /// The statements from here to the end of the function that begin with `word`.
    fn following(&self, word: &'static str) -> impl Iterator<Item = usize> {
        let first = statement_at(self.source, &self.location.span).start;
        let rest = first..self.function.map_or(first, |function| function.span.end);
        let starts = self.source.statements.iter().map(|statement| statement.start);
        starts.filter(move |&at| rest.contains(&at) && failing_word(self.source, at) == Some(word))
    }

    /// The statement after this stop that `last` stands for, where the code from `entry` to `last`
    /// is borrowed from another function.
    fn twin_of(&self, last: &Self, entry: &Self) -> Option<Place> {
        let failed = statement_at(last.source, &last.location.span).start;
        let word = failing_word(last.source, failed)?;
        let passed = entry.following(word).position(|at| at == failed)?;
        Some(Place::new(self.source, self.following(word).nth(passed)?))
    }
}
