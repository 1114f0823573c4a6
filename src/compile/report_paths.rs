//! The paths by which reports name source files.
//!
//! The compiler, the filters and the cheatcodes name a file from its project's folder. Terminals,
//! editors, genhtml and CI services look for a file from the folder in which medusa ran.

use std::path::Path;

use super::Project;
use super::imports::unit_name;
use crate::config::Settings;

impl Project {
    /// Fills in the report paths of a project that was compiled in the canonical folder `root`. The
    /// paths are relative to the first of these that contains `root`: the working folder, the
    /// config's folder, `root` itself.
    pub(super) fn with_report_paths(mut self, root: &Path, settings: &Settings) -> Self {
        let mut folders =
            [Path::new("."), &settings.root].into_iter().flat_map(dunce::canonicalize);
        self.report_root = folders.find(|it| root.starts_with(it)).unwrap_or(root.to_owned());
        for source in &mut self.sources {
            source.report_path = unit_name(&self.report_root, &root.join(&source.path));
        }
        self
    }
}
