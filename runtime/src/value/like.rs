//! The LIKE patterns that need no regular expression.

use memchr::memmem::Finder;

/// A pattern whose only wildcard is `%`: `prefix%middle%middle%suffix`.
#[derive(Debug)]
pub struct Wildcards {
    pub prefix: Vec<u8>,
    /// Never empty strings.
    pub middles: Vec<Finder<'static>>,
    pub suffix: Vec<u8>,
}

impl Wildcards {
    /// `pieces` are the literal texts around the wildcards; there are at least two.
    pub fn new(pieces: &[impl AsRef<[u8]>]) -> Wildcards {
        let [prefix, middles @ .., suffix] = pieces else { panic!("no wildcard") };
        let middles = middles.iter().map(AsRef::as_ref).filter(|middle| !middle.is_empty());
        Wildcards {
            prefix: prefix.as_ref().to_vec(),
            middles: middles.map(|middle| Finder::new(middle).into_owned()).collect(),
            suffix: suffix.as_ref().to_vec(),
        }
    }

    #[inline]
    pub fn matches(&self, text: &[u8]) -> bool {
        let fits = |end: &[u8], wanted: &[u8]| end.iter().zip(wanted).all(|(a, b)| a == b);
        let (start, end) = (self.prefix.len(), text.len().wrapping_sub(self.suffix.len()));
        let Some(inner) = text.get(start..end) else { return false };
        let after = |rest, middle: &Finder| -> Option<&[u8]> {
            let rest: &[u8] = rest;
            Some(&rest[middle.find(rest)? + middle.needle().len()..])
        };
        fits(text, &self.prefix)
            && fits(&text[end..], &self.suffix)
            && self.middles.iter().try_fold(inner, after).is_some()
    }
}
