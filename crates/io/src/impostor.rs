//! Files that often lie where a data file was expected.

use crate::{Error, ErrorKind, Result};

/// Fails if `head`, the start of a file, is that of a Git LFS pointer, a workbook or a web page.
pub fn refuse_impostor(head: &[u8]) -> Result<()> {
    let text = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head).trim_ascii_start();
    let (what, hint) = if text.starts_with(b"version https://git-lfs.github.com/spec/") {
        ("a Git LFS pointer", "`git lfs pull` fetches the file that it stands for")
    } else if is_workbook(head) {
        ("a workbook or another office document", "save the sheet as CSV")
    } else if is_page(text) {
        ("an HTML or XML page", "a download may have given an error page in place of the file")
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Malformed, format!("this is {what}, not a data file"))
        .with_hint(hint))
}

/// Excel's old container, or an archive that starts with a part of Office Open XML or OpenDocument.
fn is_workbook(head: &[u8]) -> bool {
    const PARTS: [&str; 5] =
        ["[Content_Types].xml", "_rels/", "docProps/", "xl/", "mimetypeapplication/vnd.oasis"];
    let first_name = head.get(30..).filter(|_| head.starts_with(crate::zip::LOCAL));
    head.starts_with(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
        || first_name.is_some_and(|name| PARTS.iter().any(|part| name.starts_with(part.as_bytes())))
}

fn is_page(text: &[u8]) -> bool {
    const STARTS: [&str; 9] = [
        "<!doctype html",
        "<html>",
        "<html ",
        "<html\n",
        "<head>",
        "<?xml ",
        "<error><code>",
        "<h1>not found",
        "404: not found",
    ];
    let starts_with = |text: &[u8], start: &str| {
        text.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start.as_bytes()))
    };
    let comment = text.strip_prefix(b"<!--").unwrap_or_default();
    let end = comment.windows(3).position(|bytes| bytes == b"-->");
    let text = end.map_or(text, |end| comment[end + 3..].trim_ascii_start());
    STARTS.iter().any(|start| starts_with(text, start))
}
