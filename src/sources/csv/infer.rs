//! The types of columns, from their values.

use std::ops::ControlFlow;

use itertools::Itertools;
use wholestage_runtime::kernels::zone::Zone;

use super::Csv;
use super::spelling::{Spelling, Style};
use crate::sources::files::Opening;
use crate::sources::text::{Block, Framing, Mode, Parsed, Part};
use crate::types::{DataType, Result, error};

/// Of files larger than this in all, only so many blocks are looked at.
const READ_WHOLE_BYTES: u64 = 32 << 20;
const SAMPLED_BLOCKS: usize = 32;

const SPACES: &[char] = &[' ', '\u{a0}', '\u{202f}', '\'', '’'];
const MARKS: [(&[char], char); 4] = [(&[','], '.'), (&['.'], ','), (SPACES, '.'), (SPACES, ',')];
const DATES: &[&str] = &[
    "d/M/yyyy",
    "M/d/yyyy",
    "d-M-yyyy",
    "M-d-yyyy",
    "d.M.yyyy",
    "yyyy/M/d",
    "yyyy.M.d",
    "d MMM yyyy",
    "d-MMM-yyyy",
    "d MMMM yyyy",
    "MMM d[,] yyyy",
    "MMMM d[,] yyyy",
];
const TIMES: &[&str] = &[
    "d/M/yyyy H:mm[:ss]",
    "M/d/yyyy H:mm[:ss]",
    "d/M/yyyy h:mm[:ss] a",
    "M/d/yyyy h:mm[:ss] a",
    "d.M.yyyy H:mm[:ss]",
    "yyyy/M/d H:mm[:ss]",
];

/// The spellings that a column may have, the likeliest first.
struct Candidates {
    kinds: Vec<(DataType, Style)>,
    spellings: Vec<Spelling>,
}

/// What the values of one column have shown.
#[derive(Clone, Copy)]
struct Evidence {
    /// A bit for each candidate that reads them all.
    possible: u64,
    has_values: bool,
    /// The length of the longest.
    longest: usize,
}

impl Evidence {
    fn and(self, other: Evidence) -> Evidence {
        Evidence {
            possible: self.possible & other.possible,
            has_values: self.has_values || other.has_values,
            longest: self.longest.max(other.longest),
        }
    }

    fn candidates(self) -> impl Iterator<Item = usize> {
        let mut rest = self.possible;
        std::iter::from_fn(move || {
            let next = (rest != 0).then(|| rest.trailing_zeros() as usize);
            rest &= rest.wrapping_sub(1);
            next
        })
    }
}

/// The spelling of each of the table's columns.
pub fn spellings(
    csv: &Csv,
    opening: &Opening,
    framing: Framing,
    zone: &Zone,
) -> Result<Vec<Spelling>> {
    let parts = framing.parts(opening.files)?;
    // A value that a sample missed is an error later, but in the lenient modes it would be lost.
    let exhaustive = parts.iter().map(Part::estimated_bytes).sum::<u64>() <= READ_WHOLE_BYTES
        || csv.mode != Mode::FailFast
        || opening.options.text("samplingRatio").is_some_and(|ratio| ratio.parse() == Ok(1.0));
    let (step, blocks) = match exhaustive {
        true => (1, usize::MAX),
        false => (parts.len().div_ceil(SAMPLED_BLOCKS), SAMPLED_BLOCKS.div_ceil(parts.len())),
    };
    let candidates = Candidates::new(opening, exhaustive, zone)?;
    let found = opening.workers()?.try_map(parts.iter().step_by(step), |part| {
        let mut found = Vec::new();
        part.parse(&|block| candidates.weigh(csv, block), &mut |evidence| {
            found.push(evidence);
            if found.len() < blocks { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(found)
    })?;
    let spelling = |(at, name): (usize, &String)| {
        let evidence = found.iter().flatten().map(|block| block[at]).reduce(Evidence::and);
        let (data_type, style) = candidates.choose(evidence, name, exhaustive)?;
        Spelling::new(data_type, style, opening.options, zone)
    };
    csv.names.iter().enumerate().map(spelling).collect()
}

impl Candidates {
    fn new(opening: &Opening, exhaustive: bool, zone: &Zone) -> Result<Candidates> {
        use DataType::*;
        let options = opening.options;
        let int = exhaustive.then_some(Int);
        let date = options.flag("preferDate", true)?.then_some(Date);
        let numbers = int.into_iter().chain([Long, DataType::decimal(38, 0), Double]);
        let usual = numbers.chain(date).chain([Timestamp, Boolean]);
        let mut kinds = usual.map(|data_type| (data_type, Style::Inferred)).collect_vec();
        if opening.detect {
            let point = options.character("decimalPoint", '\0')?.filter(|&point| point != '\0');
            let marks =
                MARKS.into_iter().filter(|marks| point.is_none_or(|point| point == marks.1));
            for (group, point) in marks {
                kinds.extend([Long, Double].map(|number| (number, Style::Marked { group, point })));
            }
            if point == Some(',') {
                kinds.retain(|kind| *kind != (Double, Style::Inferred));
            }
            for (data_type, option, patterns) in
                [(Date, "dateFormat", DATES), (Timestamp, "timestampFormat", TIMES)]
            {
                let patterns = patterns.iter().filter(|_| options.text(option).is_none());
                kinds.extend(patterns.map(|pattern| (data_type.clone(), Style::Pattern(pattern))));
            }
        }
        let spelling =
            |(of, style): &(DataType, Style)| Spelling::new(of.clone(), *style, options, zone);
        Ok(Candidates { spellings: kinds.iter().map(spelling).try_collect()?, kinds })
    }

    fn weigh(&self, csv: &Csv, block: &Block) -> Parsed<Vec<Evidence>> {
        let (grid, used) = csv.grid(block)?;
        let column = |at: usize| {
            let all = (1 << self.kinds.len()) - 1;
            let mut evidence = Evidence { possible: all, has_values: false, longest: 0 };
            for text in csv.cells(block, &grid, at).flatten() {
                evidence.has_values = true;
                evidence.longest = evidence.longest.max(text.trim_start_matches('-').len());
                // A small plain number is a number in any spelling: no need to try them all.
                let is_plain = evidence.possible != all && is_small_number(&text);
                if is_plain && evidence.candidates().all(|at| self.kinds[at].0.is_numeric()) {
                    continue;
                }
                let misfits =
                    evidence.candidates().filter(|&at| self.spellings[at].read(&text).is_none());
                evidence.possible &= !misfits.fold(0, |bits, at| bits | 1 << at);
            }
            evidence
        };
        Ok(((0..csv.names.len()).map(column).collect(), used))
    }

    fn choose(
        &self,
        evidence: Option<Evidence>,
        name: &str,
        exhaustive: bool,
    ) -> Result<(DataType, Style)> {
        let evidence = evidence.filter(|evidence| evidence.has_values);
        let mut kinds =
            evidence.into_iter().flat_map(Evidence::candidates).map(|at| &self.kinds[at]);
        let Some((data_type, style)) = kinds.next().cloned() else {
            return Ok((DataType::String, Style::Declared));
        };
        let ambiguous = |what: String| {
            Err(error!(
                UNABLE_TO_INFER_SCHEMA,
                "The column `{name}` is ambiguous: {what}. Read the file through CREATE TEMPORARY \
                 VIEW ... USING csv, with that option and detect 'true'."
            ))
        };
        for (_, other) in kinds {
            match (style, *other) {
                (Style::Pattern(one), Style::Pattern(other)) if !one.contains("MMM") => {
                    let option =
                        if data_type == DataType::Date { "dateFormat" } else { "timestampFormat" };
                    return ambiguous(format!("its {option} may be '{one}' or '{other}'"));
                }
                (Style::Marked { group: [','], .. }, Style::Marked { point: ',', .. }) => {
                    return ambiguous("its decimalPoint may be ',' or '.'".into());
                }
                _ => {}
            }
        }
        Ok(match (data_type, evidence) {
            (DataType::Decimal(_), Some(Evidence { longest, .. })) if exhaustive => {
                (DataType::decimal(longest.min(38) as u8, 0), style)
            }
            (data_type, _) => (data_type, style),
        })
    }
}

fn is_small_number(text: &str) -> bool {
    (1..=9).contains(&text.len())
        && !text.starts_with('0')
        && text.bytes().all(|byte| byte.is_ascii_digit())
}
