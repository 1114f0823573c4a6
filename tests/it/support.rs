//! What the integration tests share: tools, project folders and child processes.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

const FOUNDRY_VERSION: &str = "1.7.1";

/// Installs npm `packages` once, into a folder called `name`, and returns its `node_modules`.
pub fn npm_packages(name: &str, packages: &[&str]) -> PathBuf {
    let folder = medusa::internal::compile::cache_dir().unwrap().join("test-tools").join(name);
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    if !folder.join("done").exists() {
        fs::write(folder.join("package.json"), "{}").unwrap();
        let mut npm = Command::new(which::which("npm").expect("the tests need Node and npm"));
        npm.args(["install", "--ignore-scripts"]).args(packages).current_dir(&folder);
        let output = npm.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        fs::write(folder.join("done"), "").unwrap();
    }
    folder.join("node_modules")
}

/// The path of `forge` or `anvil`: the one on PATH, or else npm's.
pub fn foundry_tool(name: &str) -> PathBuf {
    which::which(name).unwrap_or_else(|_| {
        let package = format!("@foundry-rs/{name}@{FOUNDRY_VERSION}");
        let modules = npm_packages(&format!("{name}-{FOUNDRY_VERSION}"), &[&package]);
        // The executable is in a package named after the platform.
        let packages = fs::read_dir(modules.join("@foundry-rs")).unwrap();
        let file = format!("bin/{name}{}", std::env::consts::EXE_SUFFIX);
        let mut paths = packages.map(|package| package.unwrap().path().join(&file));
        let path = paths.find(|path| path.is_file()).expect("npm has Foundry for this platform");
        #[cfg(unix)]
        make_executable(&path);
        path
    })
}

/// A PATH that has forge.
pub fn path_with_forge() -> &'static OsString {
    static PATH: LazyLock<OsString> = LazyLock::new(|| {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let forge = foundry_tool("forge").parent().unwrap().to_owned();
        std::env::join_paths(std::env::split_paths(&inherited).chain([forge])).unwrap()
    });
    &PATH
}

/// The solc 0.8.28 that nearly all tests use.
pub fn solc() -> PathBuf {
    medusa::internal::compile::solc_executable(&semver::Version::new(0, 8, 28)).unwrap()
}

/// A real `forge` that runs offline in `root`.
pub fn forge(root: &Path) -> Command {
    let mut command = Command::new(foundry_tool("forge"));
    command.current_dir(root).env("FOUNDRY_OFFLINE", "true").env("FOUNDRY_SOLC", solc());
    command
}

/// Whether a test must be skipped because one of `programs` is not on PATH. The skip is announced
/// past the test runner's capture. Where `CI` is set nobody would read that, so the test fails.
#[expect(clippy::explicit_write)]
pub fn lacks(programs: &[&str]) -> bool {
    let missing = programs.iter().find(|program| which::which(program).is_err());
    if let Some(program) = missing {
        let in_ci = std::env::var_os("CI").is_some_and(|value| !value.is_empty());
        assert!(!in_ci, "{program} is not on PATH, and no test is skipped in CI");
        writeln!(std::io::stderr(), "skipped: {program} is not on PATH").unwrap();
    }
    missing.is_some()
}

/// A temporary folder with these files.
pub fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(path, text)| write(&folder.path().join(path), text));
    folder
}

/// A temporary copy of a folder in `testdata/`.
pub fn copy_of(name: &str) -> TempDir {
    let original = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata").join(name);
    let copy = tempfile::tempdir().unwrap();
    let entries = walkdir::WalkDir::new(&original).into_iter().map(Result::unwrap);
    for file in entries.filter(|entry| entry.path().is_file()) {
        let path = copy.path().join(file.path().strip_prefix(&original).unwrap());
        write(&path, fs::read(file.path()).unwrap());
    }
    copy
}

/// Writes a file and the folders above it.
pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Lets a file run as a program.
#[cfg(unix)]
pub fn make_executable(path: &Path) {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
}

/// Runs the calling test's `body` in a process of its own, whose environment `prepare` sets.
/// This is for library calls, since the threads of one process cannot have their own.
pub fn in_own_process(prepare: impl FnOnce(&mut Command), body: impl FnOnce()) {
    const MARKER: &str = "MEDUSA_TEST_CHILD";
    if std::env::var_os(MARKER).is_some() {
        return body();
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).env(MARKER, "1");
    prepare(&mut command);
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains(" 1 passed"), "{printed}");
}
