//! Writes a file so that it appears all at once or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// A temporary file beside `path` that holds `content`, for the caller to persist there. It has no
/// extension, so one that a kill leaves behind is never loaded.
pub fn staged(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    // Unlike the default, this honours the umask, so that other users can read the file.
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    file.write_all(content)?;
    Ok(file)
}
