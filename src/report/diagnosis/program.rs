//! The project's statements and functions, with which of them ran and what they call by name.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use itertools::Itertools;

use super::syntax::{self, Name};
use crate::compile::Source;
use crate::harness::Origin;
use crate::locate::Place;
use crate::locate::source_maps::{is_assertion_helper, is_test_library};
use crate::report::coverage::{SourceHits, SpanIndex};

/// How many calls deep the inputs of a condition are followed.
const MAX_CALL_DEPTH: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct StatementId {
    pub source: usize,
    pub index: usize,
}

/// A function or modifier of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Definition {
    pub source: usize,
    pub index: usize,
}

pub(super) struct Program<'a> {
    pub hits: SourceHits<'a>,
    /// The functions that have instructions, by their bare names, without test libraries' and
    /// assertion helpers.
    by_name: HashMap<&'a str, Vec<Definition>>,
}

impl<'a> Program<'a> {
    pub fn new(hits: SourceHits<'a>) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        let outlines = hits.outlines.iter().enumerate();
        for (source, outline) in outlines.filter(|(_, it)| !is_test_library(it.source)) {
            for (index, function) in outline.source.functions.iter().enumerate() {
                if hits.function_ran(source, index).is_some()
                    && !is_assertion_helper(outline.text(index))
                {
                    let name = crate::locate::source_maps::bare_name(function);
                    by_name.entry(name).or_default().push(Definition { source, index });
                }
            }
        }
        Self { hits, by_name }
    }

    pub fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.by_name.values().flatten().copied().sorted()
    }

    pub fn outline(&self, source: usize) -> &SpanIndex<'a> {
        &self.hits.outlines[source]
    }

    pub fn source(&self, source: usize) -> &'a Source {
        self.outline(source).source
    }

    pub fn span(&self, statement: StatementId) -> &'a Range<usize> {
        &self.source(statement.source).statements[statement.index]
    }

    pub fn text(&self, statement: StatementId) -> &'a str {
        &self.source(statement.source).text[self.span(statement).clone()]
    }

    pub fn place(&self, statement: StatementId) -> Place {
        Place::new(self.source(statement.source), self.span(statement).start)
    }

    pub fn statement_at(&self, place: &Place) -> Option<StatementId> {
        let source =
            self.hits.outlines.iter().position(|it| it.source.report_path == place.path)?;
        let index = self.outline(source).statement(&(place.offset..place.offset))?;
        Some(StatementId { source, index })
    }

    pub fn ran(&self, statement: StatementId) -> Option<bool> {
        self.hits.statement_ran(statement.source, statement.index)
    }

    pub fn was_entered(&self, function: Definition) -> bool {
        self.hits.function_ran(function.source, function.index) == Some(true)
    }

    pub fn function_of(&self, statement: StatementId) -> Option<Definition> {
        let index = self.outline(statement.source).function(self.span(statement))?;
        Some(Definition { source: statement.source, index })
    }

    pub fn definition_text(&self, function: Definition) -> &str {
        self.outline(function.source).text(function.index)
    }

    pub fn body(
        &self,
        function: Definition,
    ) -> impl DoubleEndedIterator<Item = StatementId> + use<> {
        let (source, file) = (function.source, self.source(function.source));
        let span = &file.functions[function.index].span;
        let [first, end] =
            [span.start, span.end].map(|at| file.statements.partition_point(|it| it.start < at));
        (first..end).map(move |index| StatementId { source, index })
    }

    /// The `if` or loop whose body holds `statement`, and its condition.
    pub fn guard(&self, statement: StatementId) -> Option<(&Range<usize>, StatementId)> {
        let outline = self.outline(statement.source);
        let branch = outline.guard(self.span(statement))?;
        Some((branch, StatementId { index: outline.condition(branch)?, ..statement }))
    }

    /// The functions called `name`.
    pub fn named(&self, name: &str) -> &[Definition] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// The functions that a statement may call. A plain name means those of its own file, if any.
    pub fn callees(&self, statement: StatementId) -> impl Iterator<Item = Definition> {
        let text = Some(self.text(statement)).filter(|it| !it.starts_with("emit "));
        let calls = text.into_iter().flat_map(syntax::names).filter(|name| name.is_called);
        calls.flat_map(move |Name { text, is_member, .. }| {
            let is_near = move |it: &Definition| it.source == statement.source;
            let only_near = !is_member && self.named(text).iter().any(is_near);
            self.named(text).iter().copied().filter(move |it| !only_near || is_near(it))
        })
    }

    /// The statements of `functions`, and of all that they may call and that `follows` accepts.
    pub fn reachable(
        &self,
        functions: impl Iterator<Item = Definition>,
        follows: impl Fn(Definition) -> bool,
    ) -> Vec<StatementId> {
        let (mut pending, mut seen, mut statements) =
            (functions.collect_vec(), BTreeSet::new(), Vec::new());
        while let Some(function) = pending.pop() {
            if follows(function) && seen.insert(function) {
                statements.extend(self.body(function));
                pending.extend(self.body(function).flat_map(|it| self.callees(it)));
            }
        }
        statements
    }

    /// The statements that the value of `statement` may come from: itself, the earlier assignments
    /// in its function to the names that it uses, and the results of the functions that it calls.
    pub fn inputs(&self, statement: StatementId) -> BTreeSet<StatementId> {
        let (mut inputs, mut pending) = (BTreeSet::new(), vec![(statement, 0)]);
        while let Some((statement, depth)) = pending.pop() {
            if !inputs.insert(statement) {
                continue;
            }
            let used =
                syntax::names(self.text(statement)).filter(|it| !it.is_member && !it.is_called);
            let used = used.map(|it| it.text).collect_vec();
            let body = self.function_of(statement).into_iter().flat_map(|it| self.body(it));
            let assigns = |earlier: &StatementId| {
                syntax::assigned(self.text(*earlier)).last().is_some_and(|it| used.contains(it))
            };
            pending.extend(
                body.take_while(|it| *it < statement).filter(assigns).map(|it| (it, depth)),
            );
            for callee in
                self.callees(statement).filter(|it| depth < MAX_CALL_DEPTH && self.was_entered(*it))
            {
                let last = self.body(callee).next_back();
                let results = self.body(callee).filter(|it| self.text(*it).starts_with("return"));
                pending.extend(results.chain(last).map(|it| (it, depth + 1)));
            }
        }
        inputs
    }

    pub fn is_dependency(&self, source: usize) -> bool {
        Origin::of(&self.source(source).path) == Origin::Dependency
    }
}
