//! A table of medusa's rates beside a peer's.

use super::Throughput;
use super::table::{Table, figure};

/// The runs against one peer.
pub struct PeerComparison {
    peer: &'static str,
    table: Table,
    ratios: Vec<f64>,
}

impl PeerComparison {
    pub fn new(peer: &'static str) -> Self {
        let header = "Project | Tool | Calls/CPU-s | Ratio | Mgas/CPU-s | Reverts | Peak MB";
        Self { peer, table: Table::new(header), ratios: Vec::new() }
    }

    pub fn add(
        &mut self,
        project: &str,
        ours: &Throughput,
        theirs: &Throughput,
        notes: [String; 2],
    ) {
        let ratio = ours.calls_per_cpu_second() / theirs.calls_per_cpu_second();
        self.ratios.push(ratio);
        self.row(project, &format!("medusa{}", notes[0]), ours, format!("**{}**", figure(ratio)));
        self.row("", &format!("{}{}", self.peer, notes[1]), theirs, String::new());
    }

    fn row(&mut self, project: &str, tool: &str, work: &Throughput, ratio: String) {
        let rate = work.calls_per_cpu_second();
        let gas = work.gas_per_call.map(|gas| figure(gas * rate / 1e6));
        let reverts =
            work.reverts.map(|it| format!("{:.0}%", 100.0 * it as f64 / work.calls as f64));
        self.table.row([
            project.to_owned(),
            tool.to_owned(),
            figure(rate),
            ratio,
            gas.unwrap_or_default(),
            reverts.unwrap_or_default(),
            figure(work.cost.peak_megabytes),
        ]);
    }

    pub fn finish(mut self) -> Table {
        if self.ratios.len() > 1 {
            let logarithms: f64 = self.ratios.iter().map(|ratio| ratio.ln()).sum();
            let mean = figure((logarithms / self.ratios.len() as f64).exp());
            self.table.row(["Geometric mean", "", "", &format!("**{mean}**")].map(str::to_owned));
        }
        self.table
    }
}
