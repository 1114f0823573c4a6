//! Writes files atomically: other processes, and later runs after a kill, see all of a file or none.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// The Unix permissions of a new file, before the umask applies.
#[derive(Clone, Copy)]
pub enum Mode {
    Private = 0o600,
    Shared = 0o666,
    Executable = 0o755,
}

/// Creates or replaces the file at `path`, and creates its folder.
pub fn write_atomically(path: &Path, content: &[u8], mode: Mode) -> io::Result<()> {
    // The file is closed before it is renamed: Linux refuses to run a file that is open for writing.
    Ok(staged(path, content, mode)?.into_temp_path().persist(path)?)
}

/// A temporary file beside `path` that holds `content`, for a caller that needs more than
/// [`write_atomically`]. The file has no extension, so it is never loaded if a kill leaves it behind.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn staged(path: &Path, content: &[u8], mode: Mode) -> io::Result<NamedTempFile> {
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode as u32);
    let mut file = tempfile::Builder::new().make_in(folder, |path| options.open(path))?;
    file.write_all(content)?;
    Ok(file)
}
