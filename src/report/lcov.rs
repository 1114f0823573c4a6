//! `lcov.info`: lines, functions and branches. Reverted calls count, as in `forge coverage`.
//!
//! LCOV 2 refuses a file in which a function's or a branch's hits seem to contradict the hits of
//! its line. Correct Solidity coverage can look like that, so such records are left out.

use std::collections::HashSet;
use std::fmt::{Result, Write};

use super::coverage::FileCoverage;
use crate::sequence::escape_controls;

pub(super) fn render(files: &[FileCoverage<'_>]) -> anyhow::Result<String> {
    let mut out = String::new();
    files.iter().try_for_each(|file| record(&mut out, file))?;
    Ok(out)
}

fn record(out: &mut String, file: &FileCoverage<'_>) -> Result {
    writeln!(out, "TN:\nSF:{}", escape_controls(&file.source.report_path))?;
    let (functions, mut names) = (functions(file), HashSet::new());
    for &(line, name, hits) in &functions {
        // The format tells functions apart by name alone.
        let mut name = name.to_owned();
        while !names.insert(name.clone()) {
            write!(name, ".{line}")?;
        }
        writeln!(out, "FN:{line},{name}\nFNDA:{hits},{name}")?;
    }
    let reached = functions.iter().filter(|(_, _, hits)| *hits > 0).count();
    writeln!(out, "FNF:{}\nFNH:{reached}", functions.len())?;
    let branches = branches(file);
    for (block, (line, sides)) in branches.iter().enumerate() {
        for (side, hits) in sides.iter().enumerate() {
            let taken = if *sides == [0, 0] { "-".to_owned() } else { hits.to_string() };
            writeln!(out, "BRDA:{line},{block},{side},{taken}")?;
        }
    }
    let taken = branches.iter().flat_map(|(_, sides)| sides).filter(|hits| **hits > 0).count();
    writeln!(out, "BRF:{}\nBRH:{taken}", 2 * branches.len())?;
    for (line, hits) in &file.lines {
        writeln!(out, "DA:{line},{}", hits.total())?;
    }
    writeln!(out, "LF:{}\nLH:{}\nend_of_record", file.lines.len(), file.lines_hit())
}

fn ran(file: &FileCoverage<'_>, line: usize) -> bool {
    file.lines.get(&line).is_some_and(|hits| hits.total() > 0)
}

/// The functions, without one that never ran but begins on the last line of one that did. LCOV
/// takes the functions that begin on one line for a single function.
fn functions<'a>(file: &FileCoverage<'a>) -> Vec<(usize, &'a str, u64)> {
    let lines = file.functions.chunk_by(|a, b| a.0 == b.0);
    let kept = lines.filter(|group| group.iter().any(|it| it.2 > 0) == ran(file, group[0].0));
    kept.flatten().copied().collect()
}

/// The branches, without those of a line that ran but never came to any of them, as in
/// `require(f())` where `f` always reverts.
fn branches(file: &FileCoverage<'_>) -> Vec<(usize, [u64; 2])> {
    let lines = file.branches.chunk_by(|a, b| a.0 == b.0);
    let kept = lines.filter(|group| group.iter().any(|it| it.1 != [0, 0]) == ran(file, group[0].0));
    kept.flatten().copied().collect()
}
