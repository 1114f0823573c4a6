//! `lcov.info`: lines, functions and branches. Reverted calls count, as in `forge coverage`.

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
    writeln!(out, "TN:\nSF:{}", escape_controls(&file.source.path))?;
    let mut names = HashSet::new();
    for &(line, name, hits) in &file.functions {
        // The format tells functions apart by name alone.
        let name = if names.insert(name) { name.to_owned() } else { format!("{name}.{line}") };
        writeln!(out, "FN:{line},{name}\nFNDA:{hits},{name}")?;
    }
    let reached = file.functions.iter().filter(|(_, _, hits)| *hits > 0).count();
    writeln!(out, "FNF:{}\nFNH:{reached}", file.functions.len())?;
    for (block, (line, sides)) in file.branches.iter().enumerate() {
        for (side, hits) in sides.iter().enumerate() {
            let taken = if *sides == [0, 0] { "-".to_owned() } else { hits.to_string() };
            writeln!(out, "BRDA:{line},{block},{side},{taken}")?;
        }
    }
    let taken = file.branches.iter().flat_map(|(_, sides)| sides).filter(|hits| **hits > 0).count();
    writeln!(out, "BRF:{}\nBRH:{taken}", 2 * file.branches.len())?;
    for (line, hits) in &file.lines {
        writeln!(out, "DA:{line},{}", hits.total())?;
    }
    writeln!(out, "LF:{}\nLH:{}\nend_of_record", file.lines.len(), file.lines_hit())
}
