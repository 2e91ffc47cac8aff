#![no_main]

use feedline::convert::{FormatName, ReadOptions};
use feedline::io::Input;
use feedline_fuzz::{folders, put, seeds, table, target};

fn seeds() -> seeds::Seeds {
    let pair =
        |name| folders::seeds(&["megatron"], &[&format!("{name}.idx"), &format!("{name}.bin")]);
    ["u16", "i32", "modes"].into_iter().flat_map(pair).collect()
}

target!(seeds(), |case| {
    let [index, tokens] = case.first_parts();
    put("tokens.idx", index);
    let tokens = Input::from_path(put("tokens.bin", tokens))?;
    table::read(case, tokens, ReadOptions::new().format(FormatName::MEGATRON))
});
