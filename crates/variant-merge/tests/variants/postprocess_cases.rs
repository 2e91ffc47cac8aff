//! Runs a table of cases of `postprocess_variants`, whose paths are relative to it.

use std::fs;
use std::io::Read;
use std::path::Path;

use feedline_io::Decompressor;
use feedline_io::options::{Options, Settings};
use feedline_variant_merge::{Context, ErrorKind, PostprocessOptions, postprocess};

fn text(path: impl AsRef<Path>) -> String {
    let mut text = String::new();
    Decompressor::new(fs::File::open(path).unwrap()).read_to_string(&mut text).unwrap();
    text
}

fn options(release: &str, flags: &str, folder: &Path) -> PostprocessOptions {
    let (mut settings, mut files) = (Settings::new(), Vec::new());
    settings.insert("release", vec![release.into()]);
    for flag in flags.split(' ').filter_map(|flag| flag.strip_prefix("--")) {
        let (name, value) = match (flag.split_once('='), flag.strip_prefix("no")) {
            (Some(pair), _) => pair,
            (None, Some(name)) => (name, "false"),
            (None, None) => (flag, "true"),
        };
        let path = folder.join(value).to_str().unwrap().to_owned();
        match PostprocessOptions::declarations().iter().find(|option| option.name == name) {
            Some(option) => settings
                .insert(option.name, vec![if value.contains('/') { path } else { value.into() }]),
            None => files.push((name, path)),
        }
    }
    files.into_iter().fold(PostprocessOptions::parse(settings).unwrap(), |options, (name, path)| {
        match name {
            "cpus" => options,
            "par_regions_bed" => options.par_regions_bed(path),
            "pon_filtering" => options.pon_filtering(path),
            "phased_reads_input_path" => options.phased_reads_input_path(path),
            _ => panic!("unknown flag {name}"),
        }
    })
}

/// Gives the number of cases.
pub(crate) fn check_all(table: &Path, fasta: &str, context: &Context) -> usize {
    let (folder, cases) = (table.parent().unwrap(), text(table));
    for case in cases.lines().skip(1) {
        let cells = Vec::from_iter(case.split('\t'));
        let [release, name, infile, small_model, blocks, flags, vcf, gvcf, ..] = cells[..] else {
            panic!("{case}")
        };
        let outputs = tempfile::tempdir().unwrap();
        let [our_vcf, our_gvcf] = ["o.vcf.gz", "o.g.vcf"].map(|name| outputs.path().join(name));
        let mut options = options(release, flags, folder);
        if small_model != "-" {
            options = options.small_model_cvo_records(folder.join(small_model));
        }
        if blocks != "-" {
            options =
                options.nonvariant_site_tfrecord_path(folder.join(blocks)).gvcf_outfile(&our_gvcf);
        }
        match postprocess(folder.join(infile), folder.join(fasta), &our_vcf, &options, context) {
            Err(error) => {
                assert!(
                    vcf == "error" && error.kind() != ErrorKind::Internal,
                    "{release} {name}: {error}"
                );
                assert_eq!(outputs.path().read_dir().unwrap().count(), 0);
            }
            Ok(_) => {
                assert_ne!(vcf, "error", "{release} {name}");
                for (ours, theirs) in
                    [(our_vcf, vcf), (our_gvcf, gvcf)].iter().filter(|it| it.1 != "-")
                {
                    let (ours, theirs) = (text(ours), text(folder.join(theirs)));
                    let differing =
                        ours.lines().zip(theirs.lines()).find(|(ours, theirs)| ours != theirs);
                    assert!(ours == theirs, "{release} {name}: {differing:#?}");
                }
            }
        }
    }
    cases.lines().count() - 1
}
