//! Credits a blocker with the lines behind other blockers that may only be its consequences.
//!
//! If no deposit succeeds, the handlers that withdraw and borrow all return early, and each of
//! them hides more lines than the guard in the deposit. State variables are matched by name.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

use super::program::{Program, StatementId};
use super::{Blocker, syntax};
use crate::compile::Project;

/// Sets each blocker's `indirect_lines`.
pub(super) fn count_indirect_lines(project: &Project, program: &Program, blockers: &mut [Blocker]) {
    let layouts = project.artifacts.iter().flat_map(|it| &it.storage_layout);
    let state: HashSet<&str> = layouts.flat_map(|it| it.labels()).collect();
    let writes = blockers.iter().map(|blocker| {
        let assigned = blocker.hidden.iter().flat_map(|it| syntax::assigned(program.text(*it)));
        assigned.filter(|it| state.contains(it)).collect::<HashSet<_>>()
    });
    let writes = writes.collect_vec();
    let reads = blockers.iter().map(|it| it.guard.map(|it| names_read(program, it)));
    let reads = reads.map(Option::unwrap_or_default).collect_vec();

    for cause in 0..blockers.len() {
        let (mut reached, mut pending) = (BTreeSet::from([cause]), vec![cause]);
        while let Some(writer) = pending.pop() {
            let readers = reads.iter().positions(|it| !it.is_disjoint(&writes[writer]));
            pending.extend(readers.filter(|&it| reached.insert(it)));
        }
        let lines = reached.iter().flat_map(|&it| &blockers[it].lines);
        let all = lines.filter(|it| !program.is_dependency(it.0)).unique().count();
        blockers[cause].indirect_lines = all - blockers[cause].own_lines;
    }
}

/// The names in a guard's inputs, and in the bodies of the functions that those call.
fn names_read<'a>(program: &Program<'a>, guard: StatementId) -> HashSet<&'a str> {
    let inputs = program.inputs(guard);
    let callees = inputs.iter().flat_map(|it| program.callees(*it));
    let bodies = callees.filter(|it| program.was_entered(*it)).flat_map(|it| program.body(it));
    let statements = inputs.iter().copied().chain(bodies);
    statements.flat_map(|it| syntax::names(program.text(it))).map(|it| it.text).collect()
}
