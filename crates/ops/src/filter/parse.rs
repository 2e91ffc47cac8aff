//! From the text of a condition to its tests.

use feedline_io::{Error, ErrorKind, Result};

use super::predicate::{Accepted, Condition, Literal, Operand, Question, Test};

/// Parsing and evaluating recurse once for each level.
const MOST_NESTED: usize = 64;
const SYMBOLS: [&str; 11] = ["<=", ">=", "<>", "!=", "==", "<", ">", "=", "(", ")", ","];
/// A column of such a name needs quotes.
const RESERVED: [&str; 7] = ["and", "or", "not", "in", "is", "like", "between"];

pub(super) fn condition(text: &str) -> Result<Condition<Test>> {
    let mut parser = Parser { rest: text.trim_start(), depth: 0 };
    let condition = parser.any()?;
    if parser.rest.is_empty() { Ok(condition) } else { Err(parser.expected("`and` or `or`")) }
}

struct Parser<'a> {
    /// It never starts with white space.
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn any(&mut self) -> Result<Condition<Test>> {
        self.joined("or", Self::all, Condition::Any)
    }

    fn all(&mut self) -> Result<Condition<Test>> {
        self.joined("and", Self::factor, Condition::All)
    }

    fn joined(
        &mut self,
        joint: &str,
        part: fn(&mut Self) -> Result<Condition<Test>>,
        join: fn(Vec<Condition<Test>>) -> Condition<Test>,
    ) -> Result<Condition<Test>> {
        let mut parts = vec![part(self)?];
        while self.keyword(joint) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
    }

    fn factor(&mut self) -> Result<Condition<Test>> {
        let mut is_negated = false;
        while self.keyword("not") {
            is_negated = !is_negated;
        }
        let condition = if self.symbol("(") { self.nested()? } else { self.test()? };
        Ok(if is_negated { condition.negated() } else { condition })
    }

    fn nested(&mut self) -> Result<Condition<Test>> {
        if self.depth == MOST_NESTED {
            let message = format!("`where=` has more than {MOST_NESTED} levels of parentheses");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        self.depth += 1;
        let condition = self.any()?;
        self.depth -= 1;
        self.require(")").map(|()| condition)
    }

    fn test(&mut self) -> Result<Condition<Test>> {
        let subject = self.operand()?;
        let asking = |question| {
            Condition::One(Test { subject: subject.clone(), question, is_negated: false })
        };
        if let Some(symbol) = self.next_symbol()
            && let Some(accepted) = Accepted::of_symbol(symbol)
        {
            self.advance(symbol.len());
            return Ok(asking(Question::Compares(accepted, self.operand()?)));
        }
        let (asks_for_null, is_negated) = (self.keyword("is"), self.keyword("not"));
        let condition = if asks_for_null {
            self.require("null")?;
            asking(Question::IsNull)
        } else if self.keyword("in") {
            asking(Question::IsIn(self.list()?))
        } else if self.keyword("like") {
            let pattern = self.quoted('\'')?;
            asking(Question::IsLike(pattern.ok_or_else(|| self.expected("a pattern in quotes"))?))
        } else if self.keyword("between") {
            let at_most = Accepted { less: true, ..Accepted::EQUAL };
            let from = asking(Question::Compares(at_most.mirrored(), self.operand()?));
            self.require("and")?;
            Condition::All(vec![from, asking(Question::Compares(at_most, self.operand()?))])
        } else if is_negated {
            return Err(self.expected("`in`, `like` or `between`"));
        } else if self.is_at_end_of_test() {
            // A column of truth values is a condition by itself.
            let zero = Operand::Literal(Literal::Truth(false));
            asking(Question::Compares(Accepted::EQUAL.negated(), zero))
        } else {
            return Err(self.expected("a comparison").with_hint(
                "there is no arithmetic and no function, and an unusual name needs double quotes",
            ));
        };
        Ok(if is_negated { condition.negated() } else { condition })
    }

    fn is_at_end_of_test(&self) -> bool {
        let is_joint = ["and", "or"].iter().any(|it| self.next_word().eq_ignore_ascii_case(it));
        is_joint || self.rest.is_empty() || self.rest.starts_with(')')
    }

    fn list(&mut self) -> Result<Vec<Literal>> {
        self.require("(")?;
        let mut items = Vec::new();
        while items.is_empty() || self.symbol(",") {
            let item = self.literal()?;
            items.push(item.ok_or_else(|| self.expected("a number, or text in single quotes"))?);
        }
        self.require(")").map(|()| items)
    }

    fn operand(&mut self) -> Result<Operand> {
        if let Some(literal) = self.literal()? {
            return Ok(Operand::Literal(literal));
        }
        let mut parts = vec![self.name()?];
        while self.rest.starts_with('.') {
            self.advance(1);
            parts.push(self.name()?);
        }
        Ok(Operand::Column(parts.join(".")))
    }

    fn name(&mut self) -> Result<String> {
        for quote in ['"', '`'] {
            if let Some(name) = self.quoted(quote)? {
                return Ok(name);
            }
        }
        let word = self.next_word();
        if word.is_empty() || RESERVED.iter().any(|it| word.eq_ignore_ascii_case(it)) {
            return Err(self.expected("a column or a value"));
        }
        Ok(self.advance(word.len()).into())
    }

    fn literal(&mut self) -> Result<Option<Literal>> {
        let word = self.next_word();
        let names_type =
            ["date", "timestamp", "time"].iter().any(|it| word.eq_ignore_ascii_case(it))
                && self.rest[word.len()..].trim_start().starts_with('\'');
        if names_type {
            self.advance(word.len());
        }
        Ok(if let Some(text) = self.quoted('\'')? {
            let is_instant = names_type && !word.eq_ignore_ascii_case("time");
            Some(if is_instant { Literal::Instant(text) } else { Literal::Text(text) })
        } else if self.keyword("null") {
            Some(Literal::Null)
        } else if let Ok(truth) = word.to_ascii_lowercase().parse() {
            self.advance(word.len());
            Some(Literal::Truth(truth))
        } else {
            self.number()?.map(Literal::Number)
        })
    }

    fn number(&mut self) -> Result<Option<String>> {
        if !self.rest.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
            return Ok(None);
        }
        let is_past = |next: char| !next.is_alphanumeric() && !"+-._:".contains(next);
        let text = &self.rest[..self.rest.find(is_past).unwrap_or(self.rest.len())];
        if text.parse::<f64>().is_err() {
            let hint = "a date or text needs single quotes, and such a name needs double ones";
            return Err(self.expected("a number").with_hint(hint));
        }
        Ok(Some(self.advance(text.len()).into()))
    }

    /// What stands between two such quotes, if one comes next. Within, a quote is written twice.
    fn quoted(&mut self, quote: char) -> Result<Option<String>> {
        let (mut pieces, mut rest) = (Vec::new(), self.rest);
        while let Some(within) = rest.strip_prefix(quote) {
            let unclosed = || self.expected("a quote that is closed");
            let (piece, after) = within.split_once(quote).ok_or_else(unclosed)?;
            pieces.push(piece);
            rest = after;
        }
        self.rest = rest.trim_start();
        Ok((!pieces.is_empty()).then(|| pieces.join(&quote.to_string())))
    }

    fn next_word(&self) -> &'a str {
        let end = self.rest.find(|next: char| !next.is_alphanumeric() && next != '_');
        &self.rest[..end.unwrap_or(self.rest.len())]
    }

    fn next_symbol(&self) -> Option<&'static str> {
        SYMBOLS.into_iter().find(|symbol| self.rest.starts_with(symbol))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.take_if(self.next_word().eq_ignore_ascii_case(keyword), keyword)
    }

    fn symbol(&mut self, symbol: &str) -> bool {
        self.take_if(self.next_symbol() == Some(symbol), symbol)
    }

    fn take_if(&mut self, is_next: bool, token: &str) -> bool {
        if is_next {
            self.advance(token.len());
        }
        is_next
    }

    fn require(&mut self, token: &str) -> Result<()> {
        if self.keyword(token) || self.symbol(token) {
            return Ok(());
        }
        Err(self.expected(&format!("`{token}`")))
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn expected(&self, what: &str) -> Error {
        let found = match self.rest {
            "" => "its end".into(),
            rest => format!("{:?}", String::from_iter(rest.chars().take(40))),
        };
        Error::new(ErrorKind::Usage, format!("`where=`: expected {what}, found {found}"))
    }
}
