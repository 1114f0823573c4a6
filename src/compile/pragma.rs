//! Which compiler versions a set of sources accepts.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use regex::regex;
use semver::{Version, VersionReq};

/// The version taken when the pragmas allow it, so that a new release does not change a campaign.
const PREFERRED: Version = Version::new(0, 8, 28);

/// Version ranges that must all hold. Each range's text maps to its `||` alternatives and to the
/// first file that asked for the range.
#[derive(Clone, Debug, Default)]
pub(super) struct Requirement(BTreeMap<String, (Vec<VersionReq>, String)>);

impl Requirement {
    /// From the range of each `pragma solidity`, with the file that holds it. A malformed range is
    /// left for solc to report.
    pub(super) fn new<'a>(pragmas: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let parsed =
            pragmas.into_iter().unique_by(|(range, _)| *range).filter_map(|(range, origin)| {
                let alternatives = range.split("||").map(parse_range).collect::<Option<_>>()?;
                Some((range.to_owned(), (alternatives, origin.to_owned())))
            });
        Self(parsed.collect())
    }

    pub(super) fn exactly(Version { major, minor, patch, .. }: &Version, origin: &str) -> Self {
        Self::new([(&*format!("{major}.{minor}.{patch}"), origin)])
    }

    /// The text of each range. Passing these to [`Self::new`] rebuilds the requirement.
    pub(super) fn ranges(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    pub(super) fn allows(&self, version: &Version) -> bool {
        let release = Version::new(version.major, version.minor, version.patch);
        self.0.values().all(|(ranges, _)| ranges.iter().any(|range| range.matches(&release)))
    }

    /// Whether some version, released or not, meets all ranges.
    pub(super) fn is_satisfiable(&self) -> bool {
        let mut versions = itertools::iproduct!(0..2, 0..16, 0..100);
        versions.any(|(major, minor, patch)| self.allows(&Version::new(major, minor, patch)))
    }

    /// The best of `candidates`: the preferred version, or else the newest that fits.
    pub(super) fn pick<T>(
        &self,
        candidates: impl IntoIterator<Item = (Version, T)>,
    ) -> Option<(Version, T)> {
        let fitting = candidates.into_iter().filter(|(version, _)| self.allows(version));
        fitting.max_by_key(|(version, _)| (*version == PREFERRED, version.clone()))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("any version");
        }
        let ranges = self.0.iter().map(|(range, (_, origin))| format!("{range} ({origin})"));
        write!(f, "{}", ranges.format(", "))
    }
}

/// Solidity writes ranges as npm does: spaces join comparisons, and a bare version is exact.
fn parse_range(range: &str) -> Option<VersionReq> {
    if let Some((low, high)) = range.split_once('-') {
        return format!(">={}, <={}", low.trim(), high.trim()).parse().ok();
    }
    let pattern = regex!(r"([<>]=?|[=^~])?[[:space:]]*([0-9xX*][0-9xX*.]*)");
    let mut comparisons = pattern.captures_iter(range).map(|comparison| {
        format!("{}{}", comparison.get(1).map_or("=", |op| op.as_str()), &comparison[2])
    });
    comparisons.join(", ").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_the_preferred_or_newest_version_that_fits() {
        let versions = ["0.4.26", "0.7.6", "0.8.19", "0.8.20", "0.8.28", "0.8.30"];
        for (ranges, expected) in [
            (&[][..], Some("0.8.28")),
            (&["*"], Some("0.8.28")),
            (&["0.8.19"], Some("0.8.19")),
            (&["^0.4.0"], Some("0.4.26")),
            (&["0.7.x"], Some("0.7.6")),
            (&["0.7"], Some("0.7.6")),
            (&[">0.8.28"], Some("0.8.30")),
            (&[">= 0.6.0<0.8.20"], Some("0.8.19")),
            (&["0.5.0 - 0.8.20"], Some("0.8.20")),
            (&["^0.4.1 || ^0.7.0", "<0.7"], Some("0.4.26")),
            (&["^0.7.0", "^0.8.0"], None),
        ] {
            let requirement = Requirement::new(ranges.iter().map(|&range| (range, "A.sol")));
            let picked = requirement.pick(versions.map(|text| (text.parse().unwrap(), text)));
            assert_eq!(picked.map(|(_, text)| text), expected, "{ranges:?}");
            assert_eq!(requirement.is_satisfiable(), expected.is_some(), "{ranges:?}");
        }
    }
}
