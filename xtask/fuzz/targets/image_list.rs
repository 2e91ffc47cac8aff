#![no_main]

use feedline::convert::{FormatName, ReadOptions};
use feedline::io::Input;
use feedline_fuzz::{put, seeds, table, target};

target!(seeds::vectors("containers", &[".lst"]), |case| {
    put("top.png", b"a picture");
    let list = Input::from_path(put("pictures.lst", case.data))?;
    table::read(case, list, ReadOptions::new().format(FormatName::FILES))
});
