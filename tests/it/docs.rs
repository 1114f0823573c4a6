//! Holds the manual and the tree to what they say.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::command::{fuzz, medusa, run};
use crate::support::{copy_of, folder_with, write};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    docs.chain(["README.md", "CONTRIBUTING.md"].map(|name| root().join(name))).collect()
}

/// The fenced blocks of a language in a page.
fn blocks(page: &Path, language: &str) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().replace("\r\n", "\n");
    let fence = Regex::new(&format!("(?s)```{language}\n(.*?)```")).unwrap();
    fence.captures_iter(&text).map(|found| found[1].to_owned()).collect()
}

#[test]
fn the_first_campaign_goes_as_told() {
    let page = root().join("docs/first-campaign.md");
    let source = blocks(&page, "solidity").remove(0);
    let commands = blocks(&page, "sh");
    let arguments = |index: usize| commands[index].strip_prefix("medusa ").unwrap();
    let folder = folder_with(&[("Auction.sol", &source)]);
    let fuzz = || fuzz(folder.path(), arguments(0).strip_prefix("fuzz").unwrap());

    let broken = fuzz();
    assert_eq!(broken.exit, 7);
    assert_eq!(
        broken.calls("Auction.property_solvent()"),
        ["bid()", "bid()", "withdraw()", "withdraw()"]
    );
    assert_eq!(fuzz().test("Auction.property_solvent()")["foundAtCall"], 0);

    let fixed =
        source.replace("payable(msg.sender).", "refunds[msg.sender] = 0; payable(msg.sender).");
    write(&folder.path().join("Auction.sol"), fixed);
    assert_eq!(fuzz().exit, 0);
    assert!(folder.path().join("corpus/coverage/coverage_report.html").is_file());
    assert_eq!(run(folder.path(), arguments(1)).exit, 0);
}

#[test]
fn the_readme_shows_the_examples_real_failure() {
    let folder = copy_of("../examples/vault");
    let run = fuzz(folder.path(), "--corpus-dir fresh");
    assert_eq!(run.exit, 7);
    for line in blocks(&root().join("README.md"), "text")[0].lines() {
        assert!(run.stdout.contains(line.trim_end_matches('…')), "{line} is not in {}", run.stdout);
    }
}

#[test]
fn solidity_samples_run() {
    for (page, sample) in pages()
        .iter()
        .flat_map(|page| blocks(page, "solidity").into_iter().map(move |it| (page, it)))
    {
        let run =
            fuzz(folder_with(&[("Sample.sol", &sample)]).path(), "Sample.sol --test-limit 200");
        assert!(matches!(run.exit, 0 | 7), "{}: {}", page.display(), run.stderr);
    }
}

/// clap reads flags in order, so it reaches `--help` only if those before it are sound.
#[test]
fn commands_take_the_flags_shown() {
    let scripts: String = pages().iter().flat_map(|page| blocks(page, "sh")).collect();
    // Brackets mark a synopsis.
    for line in scripts.lines().filter(|line| line.starts_with("medusa ") && !line.contains('[')) {
        let words = shlex::split(line).unwrap();
        let output = medusa(root()).args(&words[1..]).arg("--help").output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn links_lead_somewhere() {
    let link = Regex::new(r"\]\(([^)#:]+)[)#]").unwrap();
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            assert!(page.with_file_name(&found[1]).exists(), "{}: {}", page.display(), &found[1]);
        }
    }
}

#[test]
fn modules_use_only_those_above_them() {
    let table = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = Regex::new(r"(?m)^\| `(\w+)/` \|").unwrap();
    let order: Vec<_> = rows.captures_iter(&table).skip(1).map(|row| row[1].to_owned()).collect();
    assert_eq!(order[0], "config");
    for (rank, module) in order.iter().enumerate() {
        let mut forbidden: Vec<_> =
            order[rank + 1..].iter().map(|it| format!("crate::{it}::")).collect();
        forbidden.extend((module != "chain").then(|| "revm::".to_owned()));
        let files =
            walkdir::WalkDir::new(root().join("src").join(module)).into_iter().map(Result::unwrap);
        for file in files.filter(|file| file.path().extension().is_some_and(|it| it == "rs")) {
            let text = fs::read_to_string(file.path()).unwrap();
            let used = forbidden.iter().find(|path| text.contains(*path));
            assert_eq!(used, None, "in {}", file.path().display());
        }
    }
}

#[test]
fn only_config_asks_for_the_dialect() {
    let source = root().join("src");
    let files = walkdir::WalkDir::new(&source).into_iter().map(|it| it.unwrap().into_path());
    let files = files.filter(|file| file.extension().is_some_and(|it| it == "rs"));
    let variant = Regex::new(r"\bDialect::").unwrap();
    let (inside, outside): (Vec<_>, Vec<_>) = files
        .filter(|file| variant.is_match(&fs::read_to_string(file).unwrap()))
        .partition(|file| file.starts_with(source.join("config")));
    assert!(!inside.is_empty(), "the pattern no longer matches a use of a dialect");
    assert!(outside.is_empty(), "add a field to DialectRules for {outside:?}");
}
