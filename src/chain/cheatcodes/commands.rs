//! `ffi` and its variants, which run a command.

use std::io::{self, Read};
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use alloy_primitives::{Bytes, U256, hex};

use super::text::FromText;
use super::{CheatContext, CheatResult, CheatcodeTable, Volatile, require};
use crate::chain::outcome::Wait;
use crate::secrets;

const MAX_MIB: u64 = 64;
/// How often the interrupt flag is checked.
pub(super) const POLL: Duration = Duration::from_millis(20);
/// The exit code that forge gives for a command that a signal ended.
const SIGNALLED: i32 = 69;

pub(super) fn declare(table: &mut CheatcodeTable) {
    type Words = (Vec<String>,);
    table.add(Volatile, "ffi", |cx, (words,): Words| Ok(decoded(&printed(cx, &words)?)));
    table.add(Volatile, "ffiString", |cx, (words,): Words| printed_text(cx, &words));
    table.add(Volatile, "ffiUint", |cx, (words,): Words| {
        <U256 as FromText>::parse(&printed_text(cx, &words)?, "the output")
    });
    table.add(Volatile, "ffiBytes", |cx, (words,): Words| {
        Ok(Bytes::from(hex::decode(printed(cx, &words)?).map_err(|_| "the output is not hex")?))
    });
    table.add(Volatile, "tryFfi", |cx, (words,): Words| {
        let Output { status, stdout, stderr } = run(cx, &words)?;
        Ok((status.code().unwrap_or(SIGNALLED), decoded(stdout.trim_ascii()), Bytes::from(stderr)))
    });
}

/// `output`, decoded if it is hex.
fn decoded(output: &[u8]) -> Bytes {
    hex::decode(output).unwrap_or_else(|_| output.to_vec()).into()
}

/// The output of a command that must succeed, without surrounding space.
fn printed(cx: &mut CheatContext<'_>, words: &[String]) -> CheatResult<Vec<u8>> {
    let output = run(cx, words)?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(output.stderr.trim_ascii());
        return Err(format!("{} failed with {}: {said}", words[0], output.status).into());
    }
    Ok(output.stdout.trim_ascii().to_vec())
}

fn printed_text(cx: &mut CheatContext<'_>, words: &[String]) -> CheatResult<String> {
    Ok(String::from_utf8(printed(cx, words)?)?)
}

fn run(cx: &mut CheatContext<'_>, words: &[String]) -> CheatResult<Output> {
    let settings = cx.config();
    require(settings.ffi, "`ffi` is off; turn on `ffi`, `enableFFI` or `allowFFI` in the config")?;
    let (program, arguments) = words.split_first().ok_or("`ffi` needs a command")?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(&settings.root).envs(&*cx.cheats.state().variables);
    let output = output_of(&mut command, cx.interrupt);
    if cx.interrupt.load(Ordering::Relaxed) {
        cx.tx.interrupt(cx.call.gas);
        cx.tx.interrupted_wait = Some(Wait::Command);
    }
    let output = output.map_err(|error| format!("cannot run {program}: {error}"))?;
    secrets::register_found_in(&decoded(output.stdout.trim_ascii()));
    for stream in [&output.stdout, &output.stderr] {
        secrets::register_found_in(stream);
    }
    Ok(output)
}

/// Like [`Command::output`], but an interrupt or endless output ends the command.
fn output_of(command: &mut Command, interrupt: &AtomicBool) -> io::Result<Output> {
    // In medusa's process group, Ctrl-C would kill the command, and the test would get the blame.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    finish(&mut child, interrupt).inspect_err(|_| kill(&mut child))
}

fn finish(child: &mut Child, interrupt: &AtomicBool) -> io::Result<Output> {
    let check_interrupt = || match interrupt.load(Ordering::Relaxed) {
        true => Err(io::Error::from(io::ErrorKind::Interrupted)),
        false => Ok(()),
    };
    let receive = |reader: Receiver<io::Result<Vec<u8>>>| loop {
        match reader.recv_timeout(POLL) {
            Err(RecvTimeoutError::Timeout) => check_interrupt()?,
            read => return read.map_err(io::Error::other)?,
        }
    };
    let stdout = read(child.stdout.take().expect("it is piped"))?;
    let stderr = read(child.stderr.take().expect("it is piped"))?;
    let (stdout, stderr) = (receive(stdout)?, receive(stderr)?);
    // Nearly every command exits just after it closes its output.
    let mut pause = Duration::from_micros(20);
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Output { status, stdout, stderr });
        }
        check_interrupt()?;
        std::thread::sleep(pause);
        pause = POLL.min(2 * pause);
    }
}

/// Reads a pipe on a detached thread, so that an interrupt need not wait for the pipe to close.
fn read(pipe: impl Read + Send + 'static) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        let read = match pipe.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes) {
            Ok(size) if size as u64 > MAX_MIB << 20 => {
                Err(io::Error::other(format!("it printed over the limit of {MAX_MIB} MiB")))
            }
            read => read.map(|_| bytes),
        };
        sender.send(read)
    })?;
    Ok(receiver)
}

/// Kills a command, and on Unix the processes that it started.
fn kill(child: &mut Child) {
    if cfg!(unix) {
        // The standard library cannot signal a group.
        let script = format!("kill -s KILL -- -{}", child.id());
        drop(Command::new("/bin/sh").args(["-c", &script]).output());
    }
    drop(child.kill().and_then(|()| child.wait()));
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[test]
    fn both_streams_and_the_status_are_kept() {
        let script = "head -c 300000 /dev/zero >&2; echo out; exit 3";
        let output = output_of(&mut shell(script), &false.into()).unwrap();
        assert_eq!((output.status.code(), output.stderr.len()), (Some(3), 300_000));
        assert_eq!(output.stdout, b"out\n");
    }

    #[test]
    fn endless_output_is_refused() {
        let error = output_of(&mut shell("cat /dev/zero"), &false.into()).unwrap_err();
        assert!(error.to_string().contains("64 MiB"), "{error}");
    }

    #[test]
    fn an_interrupt_ends_a_command_and_its_children() {
        for script in ["sleep 9999 3>pipe; echo", "exec >&- 2>&-; sleep 9999 3>pipe; echo"] {
            let (folder, interrupt) = (tempfile::tempdir().unwrap(), AtomicBool::new(false));
            let pipe = folder.path().join("pipe");
            assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
            std::thread::scope(|scope| {
                let running =
                    scope.spawn(|| output_of(shell(script).current_dir(&folder), &interrupt));
                // The pipe opens once `sleep` has started, and closes once `sleep` has ended.
                let mut held = std::fs::File::open(&pipe).unwrap();
                interrupt.store(true, Ordering::Relaxed);
                assert_eq!(running.join().unwrap().unwrap_err().kind(), io::ErrorKind::Interrupted);
                assert_eq!(held.read(&mut [0]).unwrap(), 0);
            });
        }
    }
}
