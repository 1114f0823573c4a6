//! Sends messages to stderr, and to a file if the project asks for one.

use std::fmt::Debug;
use std::fs::File;
use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anstyle::{AnsiColor, Style};
use anyhow::{Context as _, Result};
use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, SubscriberExt};

use crate::config::{self, DisplayFlags, Overrides, Settings};
use crate::report::Audience;
use crate::sequence::escape_controls;

/// The process's log. It is installed before the config is read, and configured afterwards.
#[derive(Clone)]
pub(super) struct Log(Arc<Mutex<Sinks>>);

struct Sinks {
    level: Level,
    file: Option<File>,
}

impl Log {
    pub fn install() -> Self {
        let log = Self(Arc::new(Mutex::new(Sinks { level: Level::INFO, file: None })));
        let subscriber = tracing_subscriber::registry().with(log.clone());
        // A program that embeds the command line may have its own subscriber.
        let _ = tracing::subscriber::set_global_default(subscriber);
        log
    }

    /// Reads the config, and applies its log settings.
    pub fn load_settings(&self, overrides: &Overrides) -> Result<Settings> {
        self.apply_flags(&overrides.display);
        let settings = config::load(overrides)?;
        let output = &settings.output;
        self.set(output.log_level, output.quiet, output.no_color);
        if let Some(folder) = &output.log_dir {
            let path = folder.join(format!("log-{}.log", UNIX_EPOCH.elapsed()?.as_secs()));
            let file = std::fs::create_dir_all(folder)
                .and_then(|()| File::options().create(true).append(true).open(&path))
                .with_context(|| format!("cannot write {}", path.display()))?;
            self.0.lock().file = Some(file);
        }
        Ok(settings)
    }

    /// Applies the flags that matter while the config is being read.
    pub fn apply_flags(&self, flags: &DisplayFlags) {
        self.set(flags.log_level.map_or(Level::INFO, Into::into), flags.quiet, flags.no_color);
    }

    fn set(&self, level: Level, quiet: bool, no_color: bool) {
        self.0.lock().level = if quiet { level.min(Level::WARN) } else { level };
        if no_color {
            anstream::ColorChoice::Never.write_global();
        }
    }

    /// Prints results to stdout, and copies them to the log file.
    pub fn print(&self, text: &str) {
        // A closed pipe must not change the exit status.
        let _ = anstream::stdout().write_all(text.as_bytes());
        self.copy(text);
    }

    /// Like [`Self::print`], for a text that a terminal gets in a shorter form than a pipe or a file.
    pub fn print_for(&self, text: impl Fn(Audience) -> String) {
        if !std::io::stdout().is_terminal() {
            return self.print(&text(Audience::Scripts));
        }
        let _ = anstream::stdout().write_all(text(Audience::People).as_bytes());
        self.copy(&text(Audience::Scripts));
    }

    /// Prints the seed. A run cannot be repeated without its seed, so a low log level hides the
    /// seed only if the user gave it as a flag.
    pub fn print_seed(&self, settings: &Settings, overrides: &Overrides) {
        if overrides.campaign.seed.is_some() && self.0.lock().level < Level::INFO {
            return;
        }
        let line = format!("Seed: {}\n", settings.campaign.seed);
        super::progress::print(&line);
        self.copy(&line);
    }

    fn copy(&self, text: &str) {
        if let Some(file) = &mut self.0.lock().file {
            let _ = write!(file, "{}", anstream::adapter::strip_str(text));
        }
    }
}

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = *event.metadata().level();
        // Libraries log URLs, which may hold secrets.
        if level > self.0.lock().level || !event.metadata().target().starts_with("medusa") {
            return;
        }
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| message += &format!("{value:?}"));
        let message = message.lines().map(escape_controls).collect::<Vec<_>>().join("\n");
        let bold = |color: AnsiColor| color.on_default().bold();
        let (style, label) = match level {
            Level::ERROR => (bold(AnsiColor::Red), "error: "),
            Level::WARN => (bold(AnsiColor::Yellow), "warning: "),
            _ => (Style::new(), ""),
        };
        let line = format!("{style}{label}{style:#}{message}\n");
        super::progress::print(&line);
        self.copy(&line);
    }
}
