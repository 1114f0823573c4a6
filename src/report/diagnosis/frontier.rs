//! Finds the *frontier*: the statements that ran while the code after them, or under them, never did.

use std::collections::BTreeMap;

use super::program::{Definition, Program, StatementId};
use super::syntax;
use crate::locate::source_maps::{covers, mentions};

/// A statement of the frontier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Frontier {
    /// A condition that always went the same way, without reverting.
    Branch(StatementId),
    /// A `require`, or a condition with a `revert` under it, that no call got past.
    Check(StatementId),
    /// Any other statement that never completed, mostly because of a guard in what it calls.
    Stop(StatementId),
}

impl Frontier {
    pub fn statement(self) -> StatementId {
        let (Self::Branch(statement) | Self::Check(statement) | Self::Stop(statement)) = self;
        statement
    }
}

/// Each statement of the frontier, with the unreached statements of its function that it hides.
/// Code that only reports an error is meant to stay unreached, and is left out.
pub(super) fn find(program: &Program) -> BTreeMap<Frontier, Vec<StatementId>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for function in program.definitions().filter(|it| program.was_entered(*it)) {
        let (mut previous, mut last_run, mut cause) = (None, None, None);
        for statement in program.body(function) {
            let before =
                previous.replace(statement).map_or("", |it| between(program, it, statement));
            if program.ran(statement) == Some(true) {
                (last_run, cause) = (Some(statement), None);
                continue;
            }
            if let Some(own) = cause_of_arm(program, function, statement, before) {
                (last_run, cause) = (None, own);
            } else if program.ran(statement).is_some()
                && !is_increment(program, statement)
                && let Some(stopped) = last_run.take()
            {
                cause = cause_of_stop(program, stopped, statement);
            }
            cause.into_iter().for_each(|cause| found.entry(cause).or_default().push(statement));
        }
    }
    found.retain(|_, hidden| !hidden.iter().all(|it| is_error(program.text(*it))));
    found
}

fn is_error(statement: &str) -> bool {
    syntax::always_reverts(statement)
        || syntax::always_fails(statement)
        || statement.starts_with("return false")
}

fn between<'a>(program: &Program<'a>, first: StatementId, second: StatementId) -> &'a str {
    let text = &program.source(first.source).text;
    text.get(program.span(first).end..program.span(second).start).unwrap_or_default()
}

/// Whether a statement is the last part of a `for` loop's header.
fn is_increment(program: &Program, statement: StatementId) -> bool {
    program.source(statement.source).text[program.span(statement).end..]
        .trim_start()
        .starts_with(')')
}

/// If the unreached `statement` begins an arm that was there to be taken: what kept it from being
/// taken, or `None` if that is no weakness.
fn cause_of_arm(
    program: &Program,
    function: Definition,
    statement: StatementId,
    before: &str,
) -> Option<Option<Frontier>> {
    let keywords = Vec::from_iter(syntax::names(before).map(|name| name.text));
    if ["catch", "case", "default"].iter().any(|word| keywords.contains(word)) {
        return Some(None);
    }
    let (branch, condition) = program.guard(statement)?;
    let is_first = condition.index + 1 == statement.index || keywords.contains(&"else");
    if !is_first || program.ran(condition) != Some(true) {
        return None;
    }
    let text = &program.source(statement.source).text;
    let arm = program.body(function).skip_while(|it| *it < statement).take_while(|it| {
        let follows_else = || {
            mentions(between(program, StatementId { index: it.index - 1, ..*it }, *it), "else")
                && program.guard(*it).is_some_and(|it| it.0 == branch)
        };
        covers(branch, program.span(*it)) && (*it == statement || !follows_else())
    });
    let arm = Vec::from_iter(arm);
    let only_leaves = arm.iter().all(|it| syntax::jumps(program.text(*it)));
    // The optimizer may have merged the code of an arm that did run.
    let did_run = arm.iter().any(|it| program.ran(*it) == Some(true))
        || arm.iter().all(|it| program.ran(*it).is_none())
        || !is_one_sided(program, condition, branch);
    let is_harmless = arm.last().is_some_and(|it| is_error(program.text(*it)))
        || only_leaves && syntax::reads_clock(&text[branch.clone()]) == [false; 2];
    Some((!did_run && !is_harmless).then_some(Frontier::Branch(condition)))
}

fn is_one_sided(
    program: &Program,
    condition: StatementId,
    branch: &std::ops::Range<usize>,
) -> bool {
    let index = program.outline(condition.source).branch(branch);
    index.is_some_and(|it| program.hits.sides_taken(condition.source, it) < 2)
}

/// What kept `next` from running, given that `stopped` is the last statement before it that ran.
fn cause_of_stop(program: &Program, stopped: StatementId, next: StatementId) -> Option<Frontier> {
    let text = program.text(stopped);
    let (reverts, jumps) = (syntax::always_reverts(text), syntax::jumps(text));
    if !reverts && !jumps {
        let is_check = syntax::is_require(text) && program.callees(stopped).next().is_none();
        return Some(if is_check { Frontier::Check(stopped) } else { Frontier::Stop(stopped) });
    }
    let (branch, condition) = program.guard(stopped)?;
    if covers(branch, program.span(next)) || !is_one_sided(program, condition, branch) {
        return None;
    }
    Some(if reverts { Frontier::Check(condition) } else { Frontier::Branch(condition) })
}
