//! Holds the manual and the tree to what they say.

use std::fs;
use std::iter::Peekable;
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
fn the_reentrancy_is_found_as_told() {
    let page = root().join("docs/attacker.md");
    let folder = folder_with(&[("Bank.sol", &blocks(&page, "solidity")[0])]);
    let command = blocks(&page, "sh").remove(0);
    let run = fuzz(folder.path(), command.strip_prefix("medusa fuzz").unwrap());
    let test = fs::read_dir(folder.path().join("test")).unwrap().next().unwrap().unwrap();
    let written = [run.stdout, fs::read_to_string(test.path()).unwrap()];
    for (block, text) in blocks(&page, "text").iter().zip(written) {
        for line in block.lines() {
            assert!(text.contains(line.trim_end_matches('…')), "{line} is not in {text}");
        }
    }
}

#[test]
fn the_audit_goes_as_told() {
    let page = root().join("docs/audit.md");
    let (source, command) = (blocks(&page, "solidity").remove(0), blocks(&page, "sh").remove(1));
    let arguments = command.strip_prefix("medusa fuzz").unwrap();
    let run = fuzz(folder_with(&[("Audit.sol", &source)]).path(), arguments);
    let calls = run.calls("Audit.property_paysOnePercentADay()");
    assert!(
        calls.len() == 3 && calls[0].ends_with(",1)") && calls[2].starts_with("claim"),
        "{calls:?}"
    );

    let fixed = source.replace("if (staked[msg.sender] == 0) since", "since");
    let run = fuzz(folder_with(&[("Audit.sol", &fixed)]).path(), &format!("{arguments} --strict"));
    assert_eq!(run.exit, 0, "{}", run.stdout);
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

/// Each path that the Rust source of `module` names from `crate`, `super` or `self`, made absolute,
/// and each path into revm. A `use` tree gives one path for each of its leaves.
fn paths_in(source: &str, module: &[&str]) -> Vec<String> {
    let code = Regex::new("//.*").unwrap().replace_all(source, "");
    let start = Regex::new(r"(?:^|[^:\w])((?:crate|super|self|revm)::)").unwrap();
    let token = Regex::new(r"\w+|::|\S").unwrap();
    let tests = code.find("\nmod tests {").unwrap_or(code.len());
    let mut paths = Vec::new();
    for at in start.captures_iter(&code).map(|it| it.get(1).unwrap().start()) {
        let mut path = module.to_vec();
        path.extend((at > tests).then_some("tests"));
        let mut tokens = token.find_iter(&code[at..]).map(|it| it.as_str()).peekable();
        expand(&mut tokens, path, &mut paths);
    }
    paths
}

/// Reads one path or `use` tree that continues `path`, and adds its leaves to `leaves`.
fn expand<'a>(
    tokens: &mut Peekable<impl Iterator<Item = &'a str>>,
    mut path: Vec<&'a str>,
    leaves: &mut Vec<String>,
) {
    loop {
        match tokens.next().unwrap() {
            "{" => {
                while tokens.next_if_eq(&"}").is_none() {
                    expand(tokens, path.clone(), leaves);
                    tokens.next_if_eq(&",");
                }
                return;
            }
            "self" => {}
            "super" => _ = path.pop(),
            root @ ("crate" | "revm") => path = vec![root],
            segment => path.push(segment),
        }
        if tokens.next_if_eq(&"::").is_none() {
            break;
        }
    }
    if tokens.next_if_eq(&"as").is_some() {
        tokens.next();
    }
    leaves.push(path.join("::"));
}

/// Checks that each module of `folder` uses only the modules above it in the table that `page` has
/// under the heading cell `folder`. What the folder's root file declares or re-exports has the row
/// `mod.rs`, or else comes last.
fn check_import_order(page: &str, folder: &str) {
    let page = fs::read_to_string(root().join(page)).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with(&format!("| `{folder}/` |")));
    let rows = table.skip(2).map_while(|line| line.strip_prefix("| `")?.split(['/', '.']).next());
    let order = Vec::from_iter(rows);
    let rank = |name: &str| order.iter().position(|it| *it == name);
    let depth = folder.split('/').count();
    let files = walkdir::WalkDir::new(root().join(folder)).into_iter().map(Result::unwrap);
    for file in files.filter(|file| file.path().extension().is_some_and(|it| it == "rs")) {
        let relative = file.path().strip_prefix(root()).unwrap().with_extension("");
        let mut module = Vec::from_iter(relative.iter().map(|it| it.to_str().unwrap()));
        let name = module[depth];
        if ["lib", "main", "internal"].contains(&name) {
            continue;
        }
        let own = rank(name).unwrap_or_else(|| panic!("the table of {folder}/ lacks {name}"));
        module[0] = "crate";
        module.pop_if(|it| *it == "mod");
        let prefix = module[..depth].join("::") + "::";
        for path in paths_in(&fs::read_to_string(file.path()).unwrap(), &module) {
            let is_allowed = match path.strip_prefix(&prefix).and_then(|it| it.split("::").next()) {
                Some(used) => rank(used).or(rank("mod")).is_some_and(|used| used <= own),
                None => !path.starts_with("revm") || ["bytecode", "chain"].contains(&module[1]),
            };
            assert!(is_allowed, "{} may not use {path}", relative.display());
        }
    }
}

#[test]
fn modules_use_only_those_above_them() {
    check_import_order("docs/architecture.md", "src");
    check_import_order("docs/executor.md", "src/chain");
}

#[test]
fn relative_and_nested_paths_are_resolved() {
    let source = "use super::super::{a::{self, B as C}, d::*,};\n// crate::comment\n\
        fn f() { g(self::e::F, crate::h::i(), revm::J) }\nmod tests {\nuse super::K; }";
    let expected = "crate::a crate::a::B crate::d::* crate::x::y::e::F crate::h::i revm::J \
        crate::x::y::K";
    assert_eq!(paths_in(source, &["crate", "x", "y"]).join(" "), expected);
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
