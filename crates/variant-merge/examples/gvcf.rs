//! Writes a VCF and a gVCF: `gvcf CALLS BLOCKS REFERENCE VCF GVCF [BED]`.

use feedline_variant_merge::{Context, GvcfOptions, Input, InputSet, Regions, Result, gvcf};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [calls, blocks, reference, vcf, g_vcf, bed @ ..] = &arguments[..] else {
        eprintln!("usage: gvcf CALLS BLOCKS REFERENCE VCF GVCF [BED]");
        std::process::exit(2);
    };
    let context = Context::new().with_listener(|note| eprintln!("{note}"));
    let mut options = GvcfOptions::new();
    if let Some(bed) = bed.first() {
        options = options.regions(Regions::read(&Input::from_path(bed)?, &context)?);
    }
    let (calls, blocks) = (InputSet::resolve(calls)?, InputSet::resolve(blocks)?);
    let counts = gvcf(calls, blocks, reference, vcf, g_vcf, &options, &context)?;
    eprintln!(
        "{} calls and {} blocks gave {} lines",
        counts.calls, counts.blocks, counts.gvcf_records
    );
    Ok(())
}
