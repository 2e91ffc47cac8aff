//! Text from a file, made safe for a terminal.

/// `text` with an escape for each character that could move the cursor, restyle the terminal or
/// reverse the line.
///
/// ```
/// assert_eq!(feedline_io::text::printable("é\u{1b}[2J\n"), r"é\u{1b}[2J\n");
/// ```
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            safe.extend(character.escape_default())
        } else {
            safe.push(character)
        }
    }
    safe
}
