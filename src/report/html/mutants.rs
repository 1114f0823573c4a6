//! The page of `medusa mutate`: the survivors, and each source with its mutants under their lines.

use anyhow::Result;
use askama::Template;
use itertools::Itertools;

use super::Ratio;
use super::highlight::{self, Piece};
use crate::report::mutants::{MutationReport, STATUSES, ShownMutant};

#[derive(Template)]
#[template(path = "mutants.html", config = "src/report/html/askama.toml")]
struct MutantsPage<'a> {
    report: &'a MutationReport<'a>,
    files: Vec<MutatedSource<'a>>,
}

struct MutatedSource<'a> {
    index: usize,
    path: &'a str,
    killed: Ratio,
    lines: Vec<MutatedLine<'a>>,
}

struct MutatedLine<'a> {
    number: usize,
    class: &'static str,
    pieces: Vec<Piece<'a>>,
    killed: Ratio,
    survivors: Vec<&'a ShownMutant<'a>>,
}

fn killed<'a>(mutants: impl Iterator<Item = &'a ShownMutant<'a>>) -> Ratio {
    let valid = mutants.map(ShownMutant::status).filter(|it| *it != "invalid");
    valid.fold(Ratio(0, 0), |Ratio(killed, all), it| {
        Ratio(killed + u64::from(it == "killed"), all + 1)
    })
}

pub(in crate::report) fn render_mutants(report: &MutationReport<'_>) -> Result<String> {
    let files = report.mutants.chunk_by(|a, b| a.path == b.path).map(|mutants| {
        let (index, mut by_line) =
            (mutants[0].mutant.file, mutants.iter().into_group_map_by(|it| it.line));
        let lines = (1..).zip(highlight::lines(&report.results.files[index].text)).map(
            |(number, pieces)| {
                let own = by_line.remove(&number).unwrap_or_default();
                let classes = [("survived", "miss"), ("unreached", "reverted"), ("killed", "hit")];
                let class = classes
                    .into_iter()
                    .find(|(status, _)| own.iter().any(|it| it.status() == *status));
                let survivors =
                    own.iter().copied().filter(|it| it.status() == "survived").collect();
                MutatedLine {
                    number,
                    class: class.map_or("", |it| it.1),
                    pieces,
                    killed: killed(own.into_iter()),
                    survivors,
                }
            },
        );
        MutatedSource {
            index,
            path: mutants[0].path,
            killed: killed(mutants.iter()),
            lines: lines.collect(),
        }
    });
    Ok(MutantsPage { report, files: files.collect() }.render()?)
}
