//! The repository's own files.

/// Long names soon pass Windows' limit on paths.
#[test]
fn file_names_have_at_most_32_characters() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    // Running the examples and benchmarks leaves these behind.
    let generated = ["target", "node_modules", "crytic-export", "corpus", "out", "cache"];
    let entries = walkdir::WalkDir::new(root).min_depth(1).into_iter().filter_entry(|entry| {
        let is_input = entry.path().starts_with(root.join("testdata"))
            || entry.path().starts_with(root.join("src"));
        let name = entry.file_name();
        is_input || name != ".git" && !generated.iter().any(|it| name == *it)
    });
    let long = entries.map(Result::unwrap).filter(|entry| entry.file_name().len() > 32);
    let long = Vec::from_iter(long.map(walkdir::DirEntry::into_path));
    assert!(long.is_empty(), "{long:#?}");
}
