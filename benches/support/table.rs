//! Markdown tables and the figures in them.

use std::fmt;

/// A table that prints as Markdown, or as nothing while it has no row.
pub struct Table {
    columns: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// `header` has the column names between bars.
    pub fn new(header: &str) -> Self {
        Self { columns: header.split(" | ").map(str::to_owned).collect(), rows: Vec::new() }
    }

    /// Adds a row. Missing cells at its end stay empty.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let mut row: Vec<_> = cells.into_iter().map(|cell| cell.replace('|', r"\|")).collect();
        assert!(row.len() <= self.columns.len(), "a row is wider than its table");
        row.resize(self.columns.len(), String::new());
        self.rows.push(row);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.rows.is_empty() {
            return Ok(());
        }
        writeln!(out, "| {} |", self.columns.join(" | "))?;
        writeln!(out, "|{}", "---|".repeat(self.columns.len()))?;
        for row in &self.rows {
            writeln!(out, "| {} |", row.join(" | "))?;
        }
        writeln!(out)
    }
}

/// `value` to three digits or as a whole number. Infinity stands for a time that never came.
pub fn figure(value: f64) -> String {
    match value {
        f64::INFINITY => "never".to_owned(),
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => format!("{value:.0}"),
    }
}

/// The median of `values`, then their range if they differ.
pub fn spread(values: impl IntoIterator<Item = f64>, show: fn(f64) -> String) -> String {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let (Some(&least), Some(&most)) = (values.first(), values.last()) else {
        return String::new();
    };
    let median = values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]);
    if least == most {
        return show(median);
    }
    format!("{} ({} to {})", show(median), show(least), show(most))
}

/// As [`spread`], for counts.
pub fn count_spread(counts: impl IntoIterator<Item = usize>) -> String {
    spread(counts.into_iter().map(|count| count as f64), |count| count.to_string())
}
