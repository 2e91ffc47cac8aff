//! The ratios as bars on a logarithmic axis, in SVG.

use super::table::rounded;

const WIDTH: f64 = 760.;
const ROW: f64 = 19.;
const TOP: f64 = 52.;
/// Where a ratio of 1 lies, with room to its left for labels and losses.
const LEVEL: f64 = 300.;
const DECADE: f64 = 180.;

pub(super) fn draw(ratios: &[(&str, &str, f64)]) -> String {
    let bottom = TOP + ROW * ratios.len() as f64;
    let height = bottom + 12.;
    let x = |ratio: f64| LEVEL + DECADE * ratio.clamp(0.5, 200.).log10();
    let mut parts = vec![
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" font-family="sans-serif" font-size="12" fill="#24292f">"##
        ),
        r##"<rect width="100%" height="100%" fill="#fff"/>"##.into(),
        r#"<text x="12" y="22" font-size="14" font-weight="bold">Times as fast as the fastest peer</text>"#
            .into(),
    ];
    for ratio in [1., 3., 10., 30., 100.] {
        let (x, top) = (x(ratio), TOP - 4.);
        parts.push(format!(r##"<path d="M{x:.0} {top}V{bottom}" stroke="#d0d7de"/>"##));
        parts.push(format!(
            r#"<text x="{x:.0}" y="{}" text-anchor="middle">{ratio}x</text>"#,
            top - 5.
        ));
    }
    for (row, &(area, workload, ratio)) in ratios.iter().enumerate() {
        let top = TOP + ROW * row as f64;
        let (baseline, left, right) = (top + 12., x(ratio).min(LEVEL), x(ratio).max(LEVEL));
        let colour = if ratio < 1. { "#cf222e" } else { "#0969da" };
        if row == 0 || ratios[row - 1].0 != area {
            parts.push(format!(r#"<text x="12" y="{baseline}" font-weight="bold">{area}</text>"#));
        }
        parts.extend([
            format!(r#"<text x="88" y="{baseline}">{workload}</text>"#),
            format!(r#"<path d="M{left:.0} {top}H{right:.0}v15H{left:.0}z" fill="{colour}"/>"#),
            format!(r#"<text x="{:.0}" y="{baseline}">{}x</text>"#, right + 5., rounded(ratio)),
        ]);
    }
    parts.join("\n") + "\n</svg>\n"
}
