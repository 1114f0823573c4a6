//! Look-ups in the functions, statements and branches of one source file.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::OnceLock;

use crate::compile::Source;
use crate::locate::source_maps::{bare_name, covers};

pub(in crate::report) struct SpanIndex<'a> {
    pub source: &'a Source,
    tables: OnceLock<[Innermost; 3]>,
}

/// For each byte, one more than the index of the innermost span around it.
struct Innermost(Vec<u32>);

impl Innermost {
    fn new<'a>(length: usize, spans: impl Iterator<Item = &'a Range<usize>>) -> Self {
        let mut spans: Vec<_> = (1..).zip(spans).collect();
        spans.sort_by_key(|(_, span)| Reverse(span.len()));
        let mut table = vec![0; length];
        for (number, span) in spans {
            table.get_mut(span.clone()).unwrap_or_default().fill(number);
        }
        Self(table)
    }

    fn at(&self, offset: usize) -> Option<usize> {
        Some(self.0.get(offset)?.checked_sub(1)? as usize)
    }
}

impl<'a> SpanIndex<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self { source, tables: OnceLock::new() }
    }

    fn tables(&self) -> &[Innermost; 3] {
        let Source { text, functions, statements, branches, .. } = self.source;
        self.tables.get_or_init(|| {
            [
                Innermost::new(text.len(), functions.iter().map(|function| &function.span)),
                Innermost::new(text.len(), statements.iter()),
                Innermost::new(text.len(), branches.iter()),
            ]
        })
    }

    /// The function around `span`.
    pub fn function(&self, span: &Range<usize>) -> Option<usize> {
        self.tables()[0].at(span.start).filter(|&it| covers(&self.source.functions[it].span, span))
    }

    /// The statement around `span`. An `if` or a loop counts as its condition.
    pub fn statement(&self, span: &Range<usize>) -> Option<usize> {
        self.tables()[1].at(span.start).filter(|&it| covers(&self.source.statements[it], span))
    }

    /// The branch that is exactly `span`.
    pub fn branch(&self, span: &Range<usize>) -> Option<usize> {
        self.tables()[2].at(span.start).filter(|&it| self.source.branches[it] == *span)
    }

    /// The condition of the `if` or loop that is exactly `span`.
    pub fn condition(&self, span: &Range<usize>) -> Option<usize> {
        self.branch(span)?;
        self.head(span).rev().find_map(|offset| self.tables()[1].at(offset))
    }

    /// The part of a branch that always runs: from its start to the end of its condition.
    pub fn head(&self, branch: &Range<usize>) -> Range<usize> {
        let text = &self.source.text[branch.clone()];
        let second = |mark| text.match_indices(mark).nth(1).map(|(at, _)| branch.start + at);
        let end = match text.strip_prefix("for").map(str::trim_start) {
            Some(rest) => second(if rest.starts_with('{') { '{' } else { ';' }),
            None => {
                let first = branch.clone().find_map(|offset| self.tables()[1].at(offset));
                first.map(|statement| self.source.statements[statement].end)
            }
        };
        branch.start..end.unwrap_or(branch.start)
    }

    pub fn bare_name(&self, function: usize) -> &str {
        bare_name(&self.source.functions[function])
    }

    pub fn text(&self, function: usize) -> &str {
        &self.source.text[self.source.functions[function].span.clone()]
    }

    /// Whether `span` starts within or before a function's first statement or first condition.
    pub fn is_at_start(&self, function: usize, span: &Range<usize>) -> bool {
        let mut before = self.source.functions[function].span.start..span.start;
        let first = before.find_map(|offset| self.tables()[1].at(offset));
        first.map(|statement| &self.source.statements[statement]).is_none_or(|first| {
            let branch = self.tables()[2].at(first.start).map(|it| &self.source.branches[it]);
            span.start < branch.map_or(0, |branch| self.head(branch).end).max(first.end)
        })
    }

    /// Whether the function can run without a call that names it: a constructor, or a free
    /// function, which may be a user-defined operator.
    pub fn is_called_implicitly(&self, function: usize) -> bool {
        !self.source.functions[function].name.contains('.')
            || self.bare_name(function) == "constructor"
    }

    /// The innermost `if`, `for` or `while` that decides whether `span` runs.
    pub fn guard(&self, span: &Range<usize>) -> Option<&Range<usize>> {
        let guards = self.source.branches.iter().filter(|branch| {
            covers(branch, span)
                && self.statement(branch).is_none()
                && !covers(&self.head(branch), span)
                && !self.source.text[(*branch).clone()].starts_with("do")
        });
        guards.min_by_key(|branch| branch.len())
    }

    /// Whether the next statement can be reached only through `statement`.
    pub fn dominates_next(&self, statement: usize) -> bool {
        let [this, next] = [statement, statement + 1].map(|it| &self.source.statements[it]);
        let between = self.source.text.get(this.end..next.start);
        let has_else = |text: &str| text.contains("else") || text.contains("elif");
        between.is_some_and(|text| !text.contains(['{', '}', ')']) && !has_else(text))
            && self.guard(this) == self.guard(next)
    }

    /// Whether control may pass from `from` to `to`, in one function, without skipping the
    /// condition of the guard around `to`.
    pub fn may_lead(&self, from: &Range<usize>, to: &Range<usize>) -> bool {
        let Some(guard) = self.guard(to) else { return true };
        if !covers(guard, from) {
            return false;
        }
        let is_test = from == guard || covers(&self.head(guard), from);
        let [_, statements, branches] = self.tables();
        let words = self.source.text[guard.clone()].rmatch_indices("else");
        let mut elses = words.map(|(at, _)| guard.start + at).filter(|&at| {
            statements.at(at).is_none() && branches.at(at) == branches.at(guard.start)
        });
        is_test || elses.next().is_none_or(|at| (from.start < at) == (to.start < at))
    }
}
