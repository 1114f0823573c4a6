//! Finds the line that a backtrace ends on.
//!
//! The optimizer merges equal tails, of two `require`s or of two functions, and keeps the source of
//! only one. So a block that several paths lead to is trusted only if it continues the block
//! before.

use super::source_maps::{
    Place, SourceMaps, bare_name, covers, function_at, mentions, statement_at,
};
use crate::chain::SourceBacktrace;
use crate::compile::{Source, SourceFunction, SourceLocation};

const FAILING_WORDS: [&str; 3] = ["require", "assert", "revert"];

/// The last instruction of one basic block that is in the user's own code.
struct BlockEnd<'a> {
    location: SourceLocation,
    source: &'a Source,
    function: Option<&'a SourceFunction>,
    /// Whether several paths lead to the block.
    is_shared: bool,
}

pub(super) fn place(
    source_maps: &SourceMaps,
    map_id: usize,
    backtrace: &SourceBacktrace,
) -> Option<Place> {
    let blocks = Vec::from_iter(backtrace.iter().flatten().filter_map(|&(start, own)| {
        let location = source_maps.locate(map_id, own)?;
        let source = &source_maps.project().sources[location.source];
        let function = function_at(source, &location.span);
        let is_shared = source_maps.is_junction(map_id, start as usize);
        Some(BlockEnd { location, source, function, is_shared })
    }));
    // `blocks` runs from the last block backwards. Drop the blocks that are not trusted.
    let is_merged =
        |[later, earlier]: &&[BlockEnd; 2]| later.is_shared && !later.continues(earlier);
    let blocks = &blocks[blocks.array_windows().take_while(is_merged).count()..];
    let last = blocks.first()?;
    let mut pairs = blocks.array_windows();
    let borrowed = pairs.find(|[later, earlier]| later.is_shared && later.is_foreign_to(earlier));
    let original = borrowed.and_then(|[entry, owner]| owner.counterpart_of(last, entry));
    Some(original.unwrap_or_else(|| source_maps.place(&last.location)))
}

fn failing_word(source: &Source, offset: usize) -> Option<&'static str> {
    FAILING_WORDS.into_iter().find(|word| source.text[offset..].starts_with(word))
}

impl BlockEnd<'_> {
    /// Whether, in the source, this block can follow `earlier`.
    fn continues(&self, earlier: &Self) -> bool {
        let (from, to) = (&earlier.location.span, &self.location.span);
        let goes_on = failing_word(earlier.source, from.start).is_none() && from.start <= to.start;
        if self.function.map(std::ptr::from_ref) == earlier.function.map(std::ptr::from_ref) {
            return covers(from, to) || goes_on;
        }
        // A function with several callers is shared too, but the calling statement names the
        // function.
        let statement = &earlier.source.text[statement_at(earlier.source, from).clone()];
        self.named_function().is_some_and(|(name, _)| mentions(statement, name))
    }

    /// The name and text of the enclosing function, unless it is a modifier or a constructor.
    fn named_function(&self) -> Option<(&str, &str)> {
        let function = self.function?;
        let text = &self.source.text[function.span.clone()];
        Some((bare_name(function), text)).filter(|_| text.starts_with("function"))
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

    /// The statement of this function that corresponds to `last`, given that the optimizer replaced
    /// this function's tail by another function's code from `entry` to `last`.
    fn counterpart_of(&self, last: &Self, entry: &Self) -> Option<Place> {
        let failed = statement_at(last.source, &last.location.span).start;
        let word = failing_word(last.source, failed)?;
        let passed = entry.following(word).position(|at| at == failed)?;
        Some(Place::new(self.source, self.following(word).nth(passed)?))
    }
}
