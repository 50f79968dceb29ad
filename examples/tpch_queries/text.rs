//! The 22 queries of TPC-H, from the templates in `tpchgen`.

use tpchgen::q_and_a::queries;

/// The parameters with which the specification validates each query.
const PARAMETERS: [&str; 22] = [
    "90",
    "15,BRASS,EUROPE",
    "BUILDING,1995-03-15",
    "1993-07-01",
    "ASIA,1994-01-01",
    "1994-01-01,0.06,24",
    "FRANCE,GERMANY",
    "BRAZIL,AMERICA,ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY,0.0001",
    "MAIL,SHIP,1994-01-01",
    "special,requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9",
    "Brand#23,MED BOX",
    "300",
    "Brand#12,Brand#23,Brand#34,1,10,20",
    "forest,1994-01-01,CANADA",
    "SAUDI ARABIA",
    "13,31,23,29,30,18,17",
];

/// Query `number` as one statement of Spark SQL.
pub fn text(number: usize) -> String {
    let mut sql =
        queries::query(number as i32).unwrap().replace("day (3)", "day").replace(":s", "");
    for (at, value) in Vec::from_iter(PARAMETERS[number - 1].split(',').enumerate()).iter().rev() {
        sql = sql.replace(&format!(":{}", at + 1), value);
    }
    let statements = Vec::from_iter(sql.split(';'));
    match number {
        2 | 18 | 21 => format!("{} limit 100", statements[0]),
        3 => format!("{} limit 10", statements[0]),
        10 => format!("{} limit 20", statements[0]),
        15 => {
            let view = statements[0].replace("create view", "with").replacen(") as", ") as (", 1);
            format!("{view}) {}", statements[1])
        }
        _ => statements[0].into(),
    }
}
