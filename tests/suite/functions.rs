//! The function registry as a whole: its manual, and its conduct on extreme arguments.

use std::fmt::Write;

use itertools::Itertools;
use wholestage::Error;
use wholestage::extension::{
    self, CastMode, DataType, Description, Expr, Settings, Value, reference,
};
use wholestage_runtime::value::{DayTimeUnit, YearMonthUnit};

const MARKER: &str = "<!-- What follows is generated from the registry. -->\n";

fn tables() -> String {
    let mut text = String::new();
    for (family, functions) in &reference().into_iter().chunk_by(|function| function.family) {
        write!(text, "\n## {family}\n\n| Function | Result |\n|---|---|\n").unwrap();
        for Description { names, signature, summary, .. } in functions {
            let aliases = names[1..].iter().map(|alias| format!("`{alias}`")).join(", ");
            let also = if aliases.is_empty() { aliases } else { format!(" Also {aliases}.") };
            let cells = [format!("`{}{signature}`", names[0]), format!("{summary}{also}")];
            let row = cells.map(|cell| cell.replace('|', r"\|")).join(" | ");
            writeln!(text, "| {row} |").unwrap();
        }
    }
    text
}

#[test]
fn the_manual_lists_the_registry() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/functions.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let (introduction, listed) = manual.split_once(MARKER).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, [introduction, MARKER, &tables()].concat()).unwrap();
    }
    assert!(listed == tables(), "docs/functions.md is stale: run this test with UPDATE_DOCS=1");
}

/// Functions whose result is as large as an argument says.
const SIZED: [&str; 8] =
    ["repeat", "space", "lpad", "rpad", "randstr", "sequence", "array_repeat", "array_insert"];

fn integer_types() -> Vec<DataType> {
    use DataType::*;
    let decimals = [(3, 1), (18, 0), (38, 0), (38, 38)].map(|(p, s)| DataType::decimal(p, s));
    let months = YearMonth(YearMonthUnit::Year, YearMonthUnit::Month);
    let time = DayTime(DayTimeUnit::Day, DayTimeUnit::Second);
    let others = [Boolean, Byte, Int, Long, Date, Timestamp, TimestampNtz, months, time];
    others.into_iter().chain(decimals).collect()
}

fn extremes() -> Vec<Expr> {
    let integers = integer_types().into_iter().flat_map(|of| {
        let (least, greatest) = of.bounds().unwrap();
        let values = [least, greatest, 0, least.max(-1), greatest.min(2)];
        values.map(|value| Expr::literal(Value::Int(value), of.clone()))
    });
    let floats = [0.0, -1.5, 5e-324, 1e19, f64::MAX, f64::NEG_INFINITY, f64::NAN].map(Expr::double);
    let texts = "|é日|1|-1e-99|%_|(a)*|month|+18:00|yyyy-MM-dd X|9,9.0S|%5.0g|+5881580-07-11";
    let texts = texts.split('|').map(Expr::string);
    let bytes = Expr::literal(Value::Bytes([0xff, 0].into()), DataType::Binary);
    integers.chain(floats).chain(texts).chain([bytes, Expr::null(DataType::Null)]).collect()
}

fn modes() -> [Settings; 2] {
    let mut legacy = Settings::default();
    legacy.set("spark.sql.ansi.enabled", "false").unwrap();
    legacy.set("spark.sql.session.timeZone", "America/Sao_Paulo").unwrap();
    [Settings::default(), legacy]
}

/// What is amiss with a call: a panic, or a result that breaks what its expression promises.
fn fault(bind: impl FnOnce() -> Result<Expr, Error>) -> Option<String> {
    let is_internal = |error: &Error| error.class().name() == "INTERNAL_ERROR";
    let expr = match Error::catch(bind) {
        Ok(expr) => expr,
        Err(error) => return is_internal(&error).then(|| error.to_string()),
    };
    let in_range = |int| expr.data_type().bounds().is_some_and(|(a, b)| (a..=b).contains(&int));
    match Error::catch(|| extension::constant(&expr)) {
        Err(error) if is_internal(&error) || !expr.may_fail() => Some(error.to_string()),
        Ok(Value::Null) if !expr.nullable(&|_| false) => Some("an unforeseen NULL".into()),
        Ok(Value::Int(int)) if !in_range(int) => Some(format!("{int} is out of range")),
        _ => None,
    }
}

fn describe(args: &[Expr]) -> String {
    args.iter().map(|arg| format!("{arg}: {}", arg.data_type())).join(", ")
}

#[test]
fn casts_keep_their_promises_at_the_extremes() {
    let others = [DataType::Float, DataType::Double, DataType::String, DataType::Binary];
    let targets = [integer_types(), others.into()].concat();
    for (settings, value, to) in itertools::iproduct!(&modes(), &extremes(), &targets) {
        let fault = fault(|| extension::cast(value.clone(), to, CastMode::Explicit, settings));
        assert_eq!(fault, None, "{value}: {} to {to}", value.data_type());
    }
}

#[test]
fn functions_keep_their_promises_at_the_extremes() {
    let (extremes, modes, mut random) = (extremes(), modes(), fastrand::Rng::with_seed(1));
    let mut faults = Vec::new();
    for function in reference().iter().filter(|function| !SIZED.contains(&function.names[0])) {
        let (name, most) = (function.names[0], function.signature.split(", ").count());
        let tries = if name.starts_with(char::is_alphabetic) { 60 * most } else { 1000 };
        faults.extend((0..tries).find_map(|round| {
            let count = most - usize::from(round % 5 == 0);
            let args = (0..count).map(|_| random.choice(&extremes).unwrap().clone()).collect_vec();
            let fault = fault(|| extension::call(name, args.clone(), &modes[round % 2]))?;
            Some(format!("{name}({}): {fault}", describe(&args)))
        }));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
