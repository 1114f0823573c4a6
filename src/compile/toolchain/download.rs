//! Downloads an official native solc and checks it against its published SHA-256.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::path::{Path, PathBuf};
use std::time::Duration;

use alloy_primitives::B256;
use anyhow::{Context, Result, anyhow, bail, ensure};
use semver::Version;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tracing::info;

use super::Solc;
use crate::compile::cache;
use crate::compile::pragma::Requirement;
use crate::fs::Mode;

pub(super) const OFFICIAL: &str = "https://binaries.soliditylang.org";
/// Short, so that a machine without internet soon falls back on npm.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const LIST_TIMEOUT: Duration = Duration::from_secs(10);
const BINARY_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_SIZE: u64 = 256 << 20;

#[derive(Deserialize)]
struct ReleaseList {
    builds: Vec<Release>,
}

#[derive(Deserialize)]
struct Release {
    path: String,
    version: Version,
    prerelease: Option<String>,
    sha256: B256,
}

/// The native compiler in a version's folder.
pub(super) fn executable(folder: &Path) -> PathBuf {
    folder.join(format!("solc{EXE_SUFFIX}"))
}

pub(super) fn install(mirror: &str, store: &Path, requirement: &Requirement) -> Result<Solc> {
    ensure!(mirror != "off", "MEDUSA_SOLC_MIRROR is off");
    let folder = format!("{}/{}", mirror.trim_end_matches('/'), platform()?);
    let list: ReleaseList =
        serde_json::from_slice(&get(&format!("{folder}/list.json"), LIST_TIMEOUT)?)
            .context("the list of builds is malformed")?;
    let releases =
        list.builds.into_iter().filter(|b| b.prerelease.is_none() && !b.path.ends_with(".zip"));
    let (version, build) = requirement
        .pick(releases.map(|build| (build.version.clone(), build)))
        .context("no build for this platform fits")?;

    info!("Downloading solc {version}");
    let binary = get(&format!("{folder}/{}", build.path), BINARY_TIMEOUT)?;
    ensure!(Sha256::digest(&binary)[..] == build.sha256[..], "the download has the wrong SHA-256");

    // The download gets its final name only after `--version` has shown that it runs on this
    // machine.
    let folder = store.join(version.to_string());
    let unchecked = folder.join(format!("trial{EXE_SUFFIX}"));
    cache::write(&unchecked, &binary, Mode::Executable)?;
    Solc::ask(unchecked.clone(), &folder)?;
    let path = executable(&folder);
    std::fs::rename(unchecked, &path)?;
    Ok(Solc::installed(version, path))
}

fn platform() -> Result<&'static str> {
    Ok(match (OS, ARCH) {
        ("linux", "x86_64") => "linux-amd64",
        ("linux", "aarch64") => "linux-arm64",
        ("macos", _) => "macosx-amd64",
        ("windows", _) => "windows-amd64",
        _ => bail!("there are no builds for {OS} on {ARCH}"),
    })
}

fn get(url: &str, timeout: Duration) -> Result<Vec<u8>> {
    let roots = ureq::tls::TlsConfig::builder().root_certs(ureq::tls::RootCerts::PlatformVerifier);
    let config = ureq::Agent::config_builder()
        .tls_config(roots.build())
        .timeout_resolve(Some(CONNECT_TIMEOUT))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(timeout));
    let response = config.build().new_agent().get(url).call();
    let body = response.and_then(|mut r| r.body_mut().with_config().limit(MAX_SIZE).read_to_vec());
    body.map_err(|error| match error {
        // The messages of these errors quote the URL, which may hold a password.
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => anyhow!("MEDUSA_SOLC_MIRROR is not a URL"),
        error => error.into(),
    })
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;
    use crate::compile::toolchain::installed;

    const SCRIPT: &str = "#!/bin/sh\necho 'Version: 0.3.1+commit.0'\n";

    /// Installs from a loopback mirror that publishes the hash of `listed` and serves `served`.
    fn install_from_mock(listed: &str, served: &'static str) -> (Result<Solc>, Option<Solc>) {
        let sha256 = B256::from_slice(&Sha256::digest(listed));
        let list = serde_json::json!({"builds": [
            {"path": "wanted", "version": "0.3.1", "sha256": sha256},
            {"path": "nightly", "version": "0.3.2", "prerelease": "pre.1", "sha256": sha256},
            {"path": "other", "version": "0.8.28", "sha256": sha256},
        ]});
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mirror = format!("http://{}/", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for (name, body) in [("/list.json ", &*list.to_string()), ("/wanted ", served)] {
                let (mut stream, _) = listener.accept().unwrap();
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                assert!(request[0].contains(name), "{request:?}");
                write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                    .unwrap();
            }
        });
        let store = tempfile::tempdir().unwrap();
        let requirement = Requirement::new([("^0.3.0", "A.sol")]);
        let installed = install(&mirror, store.path(), &requirement);
        (installed, installed::find(store.path(), &requirement, store.path()).unwrap())
    }

    #[test]
    fn a_verified_download_is_found_again() {
        let (installed, found) = install_from_mock(SCRIPT, SCRIPT);
        let installed = installed.unwrap();
        assert_eq!(installed.version, Version::new(0, 3, 1));
        assert_eq!(found.unwrap().path, installed.path);
    }

    #[test]
    fn a_damaged_or_unusable_download_is_not_kept() {
        let broken = "#!/bin/sh\nexit 1\n";
        for (listed, message) in [(SCRIPT, "wrong SHA-256"), (broken, "failed")] {
            let (installed, found) = install_from_mock(listed, broken);
            assert!(installed.is_err_and(|error| error.to_string().contains(message)));
            assert!(found.is_none());
        }
    }
}
