//! The Python literals that a header is made of. Nothing is evaluated.

use std::str::Chars;

/// Far above any real header, and low enough for the stack.
const DEEPEST: usize = 64;

#[derive(Debug, PartialEq)]
pub(super) enum Literal {
    Bool(bool),
    Size(u64),
    Text(String),
    Tuple(Vec<Literal>),
    List(Vec<Literal>),
    /// Keys and values in turn.
    Dict(Vec<Literal>),
}

impl Literal {
    /// The literal that is all of `text`, or else the text from where it stops being one.
    pub(super) fn parse(text: &str) -> Result<Self, &str> {
        let mut parser = Parser { rest: text };
        let literal = parser.literal(0);
        literal.filter(|_| parser.rest.trim_ascii().is_empty()).ok_or(parser.rest)
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn take(&mut self, word: &str) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(word).map(|rest| self.rest = rest).is_some()
    }

    fn literal(&mut self, depth: usize) -> Option<Literal> {
        Some(match () {
            () if depth > DEEPEST => return None,
            () if self.take("True") => Literal::Bool(true),
            () if self.take("False") => Literal::Bool(false),
            () if self.take("(") => Literal::Tuple(self.items(")", depth)?),
            () if self.take("[") => Literal::List(self.items("]", depth)?),
            () if self.take("{") => Literal::Dict(self.items("}", depth)?),
            () if self.take("'") || self.take("u'") => Literal::Text(self.string('\'')?),
            () if self.take("\"") || self.take("u\"") => Literal::Text(self.string('"')?),
            () => Literal::Size(self.size()?),
        })
    }

    fn items(&mut self, close: &str, depth: usize) -> Option<Vec<Literal>> {
        let mut items = Vec::new();
        while !self.take(close) {
            items.push(self.literal(depth + 1)?);
            if close == "}" {
                self.take(":").then_some(())?;
                items.push(self.literal(depth + 1)?);
            }
            if !self.take(",") {
                return self.take(close).then_some(items);
            }
        }
        Some(items)
    }

    fn size(&mut self) -> Option<u64> {
        let (digits, rest) =
            self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        let size = digits.parse().ok()?;
        self.rest = rest.strip_prefix('L').unwrap_or(rest); // Python 2's long integers.
        Some(size)
    }

    fn string(&mut self, quote: char) -> Option<String> {
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        loop {
            match characters.next()? {
                '\\' => text.push(escape(&mut characters)?),
                end if end == quote => break,
                plain => text.push(plain),
            }
        }
        self.rest = characters.as_str();
        Some(text)
    }
}

fn escape(characters: &mut Chars) -> Option<char> {
    let digits = match characters.next()? {
        same @ ('\\' | '\'' | '"') => return Some(same),
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    let code =
        (0..digits).try_fold(0, |code, _| Some(code << 4 | characters.next()?.to_digit(16)?));
    char::from_u32(code?)
}
