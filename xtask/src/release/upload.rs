//! Sends a release to crates.io and PyPI. A second run sends only what the first left.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use xshell::{Shell, cmd};

use super::{crates, python};

const CRATES_IO: &str = "https://crates.io";
const PYPI: &str = "https://upload.pypi.org/legacy/";
/// Allows for clocks that differ.
const MARGIN: Duration = Duration::from_secs(10);

/// Asks both registries whether they know our tokens, by requests that can change nothing.
pub(super) fn check_credentials(shell: &Shell) -> Result<()> {
    let token = |name| shell.var(name).with_context(|| format!("set {name} to an API token"));
    let (cargo, twine) = (token("CARGO_REGISTRY_TOKEN")?, token("TWINE_PASSWORD")?);
    check_crates_io(shell, CRATES_IO, &cargo)?;
    check_pypi(shell, PYPI, &twine)
}

/// No token may see this page, but only a valid one is told so.
fn check_crates_io(shell: &Shell, site: &str, token: &str) -> Result<()> {
    let settings = format!("header = {:?}", format!("Authorization: {token}"));
    let answer = request(shell, &format!("{site}/api/v1/me"), &settings)?;
    ensure!(answer.contains("only be performed on"), "CARGO_REGISTRY_TOKEN is refused: {answer}");
    Ok(())
}

/// The version of the protocol is looked at right after the token.
fn check_pypi(shell: &Shell, url: &str, token: &str) -> Result<()> {
    let user = format!("__token__:{token}");
    let settings = format!("user = {user:?}\ndata = \":action=file_upload&protocol_version=0\"");
    let answer = request(shell, url, &settings)?;
    ensure!(answer.contains("Unknown protocol version"), "TWINE_PASSWORD is refused: {answer}");
    Ok(())
}

/// The settings go through standard input, so that no list of processes shows a token.
fn request(shell: &Shell, url: &str, settings: &str) -> Result<String> {
    let curl = cmd!(shell, "curl --silent --show-error --user-agent feedline-release --config -");
    Ok(curl.arg(url).stdin(settings).read()?)
}

/// Uploads the crates of the commit that is checked out, and the Python files in `dist`.
pub(super) fn upload(shell: &Shell, dist: &Path) -> Result<()> {
    for name in crates::in_dependency_order(shell)? {
        // The release has verified the packages of this commit.
        let publish = || {
            let cargo = cmd!(shell, "cargo publish --locked --no-verify --package {name}");
            let output = cargo.ignore_status().output()?;
            Ok((!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into()))
        };
        publish_patiently(publish, sleep).with_context(|| format!("{name} was not published"))?;
        eprintln!("{name} is published");
    }
    let mut files = shell.read_dir(dist)?;
    files.retain(|file| python::is_package(file));
    ensure!(files.len() >= 2, "{} lacks the wheel or the source package", dist.display());
    let scratch = tempfile::tempdir()?;
    let tools = python::environment(shell, scratch.path(), &["twine"])?;
    Ok(cmd!(shell, "{tools}/twine upload --non-interactive --skip-existing {files...}").run()?)
}

/// crates.io takes five new crates at once, then one in ten minutes. Its refusal says until when.
fn publish_patiently(
    mut refusal_of_publishing: impl FnMut() -> Result<Option<String>>,
    mut wait: impl FnMut(Duration),
) -> Result<()> {
    while let Some(refusal) = refusal_of_publishing()? {
        if refusal.contains("already exists on") || refusal.contains("is already uploaded") {
            break;
        }
        let Some(until) = time_to_try_again(&refusal) else { bail!("{refusal}") };
        let pause = until.duration_since(SystemTime::now()).unwrap_or_default() + MARGIN;
        eprintln!("crates.io limits the rate of uploads: waiting {} s", pause.as_secs());
        wait(pause);
    }
    Ok(())
}

fn time_to_try_again(refusal: &str) -> Option<SystemTime> {
    let (_, rest) = refusal.split_once("try again after ")?;
    let date = rest.split_inclusive("GMT").next()?;
    chrono::DateTime::parse_from_rfc2822(date).ok().map(SystemTime::from)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    const TOO_MANY: &str = "status 429: Please try again after Fri, 08 May 2026 13:02:42 GMT and";

    fn waits_for(refusals: &[&str]) -> Result<usize> {
        let (mut refusals, mut waits) = (refusals.iter(), 0);
        publish_patiently(|| Ok(refusals.next().map(|&text| text.into())), |_| waits += 1)?;
        Ok(waits)
    }

    #[test]
    fn a_limit_is_waited_out_and_a_published_crate_passed() {
        assert_eq!(waits_for(&[TOO_MANY, TOO_MANY]).unwrap(), 2);
        assert_eq!(waits_for(&["a@1.0.0 already exists on crates.io index", "x"]).unwrap(), 0);
        assert!(waits_for(&[TOO_MANY, "status 403"]).is_err());
        let until = SystemTime::UNIX_EPOCH + Duration::from_secs(1_778_245_362);
        assert_eq!(time_to_try_again(TOO_MANY), Some(until));
    }

    /// Answers one request: `valid` if it has that `Authorization`.
    fn registry(authorization: &'static str, valid: &'static str) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut socket, _) = listener.accept().unwrap();
            let lines = BufReader::new(&socket).lines().map(Result::unwrap);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let is_known = head.contains(&format!("Authorization: {authorization}"));
            let body = if is_known { valid } else { "authentication failed" };
            write!(socket, "HTTP/1.1 403 No\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        });
        url
    }

    #[test]
    fn only_known_tokens_pass() {
        let shell = Shell::new().unwrap();
        shell.set_var("no_proxy", "127.0.0.1");
        for (token, is_known) in [("good", true), ("bad", false)] {
            let site = registry("good", "this action can only be performed on the website");
            assert_eq!(check_crates_io(&shell, &site, token).is_ok(), is_known);
            let url = registry("Basic X190b2tlbl9fOmdvb2Q=", "Unknown protocol version.");
            assert_eq!(check_pypi(&shell, &url, token).is_ok(), is_known);
        }
    }
}
