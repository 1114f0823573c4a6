//! Parses the command line, and refuses a URL in any argument that does not take one.
//!
//! A URL may hold a password or an API key. If it were parsed as a path, a list or a pattern, it
//! would be altered and then shown in messages, reports and folder names, where redaction might not
//! recognise it. The error for a misplaced URL does not quote the URL.

use std::ffi::OsString;
use std::sync::LazyLock;

use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Command, Error, Parser};
use regex::{Regex, regex};

/// Where a URL's secret parts may begin: after its scheme, or at a password if it has no scheme.
static SECRET: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"://|:[^\s/\\]*[^\s/\\,]@").unwrap());

/// Like [`Parser::try_parse_from`], but no error shows a URL's secret parts.
pub(super) fn parse<T: Parser>(words: Vec<OsString>) -> Result<T, Error> {
    let matched = |words: Vec<OsString>| {
        let mut command = T::command();
        let matches = command.try_get_matches_from_mut(words)?;
        refuse_misplaced(&command, &matches).map(|()| matches)
    };
    let masked = words.iter().map(mask).collect();
    match matched(words) {
        Ok(matches) => T::from_arg_matches(&matches),
        // clap quotes what it rejects, so the error to show is the one for the masked words.
        Err(error) => Err(matched(masked).err().unwrap_or_else(|| Error::new(error.kind()))),
    }
}

fn mask(word: &OsString) -> OsString {
    let text = word.to_string_lossy();
    // The masked word still looks like a URL, so the second parse refuses it too.
    SECRET
        .find(&text)
        .map_or_else(|| word.clone(), |it| format!("{}://***", &text[..it.start()]).into())
}

fn refuse_misplaced(command: &Command, matches: &ArgMatches) -> Result<(), Error> {
    if let Some(argument) = command.get_arguments().find(|it| holds_stray_url(it, matches)) {
        let message = format!(
            "'{argument}' takes no URL\n\n  \
             tip: a Redis URL goes after '--cluster', and an RPC URL after '--rpc-url'\n"
        );
        return Err(Error::raw(ErrorKind::InvalidValue, message));
    }
    let Some((name, matches)) = matches.subcommand() else { return Ok(()) };
    command.find_subcommand(name).map_or(Ok(()), |command| refuse_misplaced(command, matches))
}

fn holds_stray_url(argument: &Arg, matches: &ArgMatches) -> bool {
    let Ok(Some(values)) = matches.try_get_raw(argument.get_id().as_str()) else { return false };
    // Join a list again, since clap may have split a password at a comma.
    let text = Vec::from_iter(values.map(|value| value.to_string_lossy())).join(",");
    // The start of a solc remapping for sources that import by URL.
    let remapping = regex!(r"https?://[^/@\s]+/[^?=\s]*=[^=\s]");
    match argument.get_value_names().and_then(<[_]>::first).map(|name| name.as_str()) {
        Some("URL") => false,
        Some("ARGS") => SECRET.is_match(&remapping.replace_all(&text, "")),
        _ => SECRET.is_match(&text),
    }
}
