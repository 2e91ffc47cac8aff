//! A ZIP archive stands for the data files in it.

use std::path::Path;

use feedline_io::zip::{self, ZipMember};
use feedline_io::{Compression, Context, Error, ErrorKind, Input, InputSet, Result};

use crate::{DataFiles, Evidence, FormatName, ReadOptions};

/// Enough for the name of the first member.
const HEAD: usize = 4 << 10;

/// The inputs, with each archive replaced by its data files, if the first is an archive or any is
/// named as one.
pub(crate) fn unpack(
    inputs: &InputSet,
    options: &ReadOptions,
    context: &Context,
) -> Result<Option<InputSet>> {
    let (mut unpacked, mut has_archive) = (Vec::new(), false);
    for (index, input) in inputs.iter().enumerate() {
        let is_named = Compression::from_name(input.name()) == Compression::Zip;
        if (index == 0 || has_archive || is_named) && is_archive(input, options)? {
            has_archive = true;
            let files = data_files(input, options, context);
            unpacked.extend(files.map_err(|error| error.in_file(input.name()))?);
        } else {
            unpacked.push(input.clone());
        }
    }
    if !has_archive && options.member.is_some() {
        return Err(Error::new(ErrorKind::Usage, "`member=` is for a ZIP archive of data files"));
    }
    Ok(has_archive.then(|| InputSet::from_iter(unpacked)))
}

/// An `.npz` is an archive too, but its format reads it whole.
fn is_archive(input: &Input, options: &ReadOptions) -> Result<bool> {
    let head = input.head(HEAD)?;
    if !head.starts_with(zip::LOCAL) {
        return Ok(false);
    }
    feedline_io::refuse_impostor(&head).map_err(|error| error.in_file(input.name()))?;
    let named = options.format.or_else(|| options.formats.for_path(input.name()));
    let is_claimed = named == Some(FormatName::NPZ)
        || options.formats.iter().any(|format| format.evidence(&head) == Evidence::Signature);
    Ok(!is_claimed || options.member.is_some())
}

fn data_files(archive: &Input, options: &ReadOptions, context: &Context) -> Result<Vec<Input>> {
    let stored = archive.spooled(context)?.open_at()?;
    let all = zip::members(&stored)?;
    let members = chosen(&all, options.member.as_deref())?;
    let open = |member: &&ZipMember| {
        let name = format!("{}/{}", archive.name(), member.name);
        if Compression::from_name(&member.name) == Compression::None {
            return member.as_input(&stored, &name);
        }
        // A reader takes off one compression only.
        let whole = Input::from_read_at(archive.name(), stored.clone())?;
        Input::from_reader(&name, member.open(&whole, context)?).spooled(context)
    };
    let files = members
        .iter()
        .map(|member| Ok(open(member)?.depending_on(archive)))
        .collect::<Result<Vec<_>>>()?;
    if options.member.is_none() && !is_one_set(&files, options, context) {
        let names = members.iter().map(|member| member.name.as_str());
        let choice = Error::new(ErrorKind::Usage, "").suggest("", names);
        let hint = format!("with `member=`, {}, or `*` for all", choice.hint().unwrap_or_default());
        return Err(Error::new(ErrorKind::Usage, "the archive holds unlike files").with_hint(hint));
    }
    Ok(files)
}

/// Those that `pattern` matches, or else all but documents, in the order of their names.
fn chosen<'a>(all: &'a [ZipMember], pattern: Option<&str>) -> Result<Vec<&'a ZipMember>> {
    let files = || all.iter().filter(|member| !member.name.ends_with('/'));
    let visible = || files().filter(|member| !is_hidden(&member.name));
    let mut members: Vec<_> = match pattern {
        Some(name) if files().any(|member| member.name == name) => {
            files().filter(|member| member.name == name).collect()
        }
        _ => {
            let glob = glob::Pattern::new(pattern.unwrap_or("*")).map_err(|error| {
                Error::new(ErrorKind::Usage, format!("`member=`: {}", error.msg))
            })?;
            let is_wanted = |name: &str| {
                let file_name = name.rsplit('/').next().unwrap_or(name);
                (glob.matches(name) || glob.matches(file_name)) && !is_document(file_name)
            };
            visible().filter(|member| is_wanted(&member.name)).collect()
        }
    };
    members.sort_by_key(|member| &member.name);
    if members.is_empty() {
        let message = pattern.map_or("the archive has no data file".into(), |pattern| {
            format!("no file in the archive matches {pattern:?}")
        });
        let names = visible().map(|member| member.name.as_str());
        return Err(Error::new(ErrorKind::NotFound, message).suggest(pattern.unwrap_or(""), names));
    }
    let is_partitioned = |name: &str| name.rsplit('/').skip(1).any(|folder| folder.contains('='));
    if members.len() > 1 && members.iter().any(|member| is_partitioned(&member.name)) {
        let message = "key=value folders are not read as columns within an archive";
        return Err(Error::new(ErrorKind::Unsupported, message).with_hint("unpack it first"));
    }
    Ok(members)
}

/// As in a folder. That also leaves out `__MACOSX`.
fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with(['.', '_']) && part != "." && !part.contains('='))
}

fn is_document(file_name: &str) -> bool {
    const STEMS: &[&str] = &["readme", "license", "licence", "copying", "citation", "changelog"];
    const SUFFIXES: &[&str] = &["md", "rst", "pdf", "doc", "docx", "htm", "html", "names"];
    let name = file_name.to_lowercase();
    let (stem, suffix) = name.rsplit_once('.').unwrap_or((&name, ""));
    SUFFIXES.contains(&suffix) || STEMS.contains(&stem) && matches!(suffix, "" | "txt")
}

/// Whether the files are the parts of one table: their names differ only in digits, or they have the
/// same format and columns. An archive often has a table of notes beside that of the data.
fn is_one_set(files: &[Input], options: &ReadOptions, context: &Context) -> bool {
    let pattern = |file: &Input| {
        let name = Path::new(file.name()).file_name().unwrap_or_default().to_string_lossy();
        name.replace(|c: char| c.is_ascii_digit(), "")
    };
    if files.iter().all(|file| pattern(file) == pattern(&files[0])) {
        return true;
    }
    let columns = |file: &Input| {
        let data = DataFiles::from_inputs(file.clone(), options, &context.for_new_job()).ok()?;
        let source = data.format.source(&data).ok()?;
        Some((data.format(), Vec::from_iter(source.schema().iter().map(|it| it.name.clone()))))
    };
    let first = columns(&files[0]);
    first.is_some() && files[1..].iter().all(|file| columns(file) == first)
}
