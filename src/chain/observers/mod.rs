//! Edge coverage and the comparison log.

pub(super) mod ids;
pub(super) mod probes;
pub(super) mod sites;
