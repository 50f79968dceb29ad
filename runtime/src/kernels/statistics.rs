//! What the statistical aggregates make of their slots.

use crate::value::Moments;

/// Of the moments of at least one row.
pub type Statistic = fn(&Moments) -> Option<f64>;

fn per_degree_of_freedom(sum: f64, moments: &Moments) -> Option<f64> {
    (moments.count > 1.0).then(|| sum / (moments.count - 1.0))
}

pub fn variance(moments: &Moments) -> Option<f64> {
    Some(moments.central().0 / moments.count)
}

pub fn sample_variance(moments: &Moments) -> Option<f64> {
    per_degree_of_freedom(moments.central().0, moments)
}

pub fn covariance(moments: &Moments) -> Option<f64> {
    Some(moments.central().2 / moments.count)
}

pub fn sample_covariance(moments: &Moments) -> Option<f64> {
    per_degree_of_freedom(moments.central().2, moments)
}

pub fn correlation(moments: &Moments) -> Option<f64> {
    let (xx, yy, xy) = moments.central();
    (xx * yy != 0.0).then(|| xy / (xx * yy).sqrt())
}

pub fn slope(moments: &Moments) -> Option<f64> {
    let (xx, _, xy) = moments.central();
    (xx != 0.0).then(|| xy / xx)
}

pub fn intercept(moments: &Moments) -> Option<f64> {
    let (x, y) = moments.means();
    slope(moments).map(|slope| y - slope * x)
}

pub fn determination(moments: &Moments) -> Option<f64> {
    let (xx, yy, xy) = moments.central();
    (xx != 0.0).then(|| if yy == 0.0 { 1.0 } else { xy * xy / (xx * yy) })
}

/// Of doubles laid end to end; `None` if they are all the same.
pub fn standardized_moment(values: &[u8], order: i32) -> Option<f64> {
    let values = values.as_chunks().0.iter().map(|bytes| f64::from_le_bytes(*bytes));
    let (count, origin) = (values.len() as f64, values.clone().next()?);
    let mean = origin + values.clone().map(|value| value - origin).sum::<f64>() / count;
    let moment =
        |order| values.clone().map(|value| (value - mean).powi(order)).sum::<f64>() / count;
    let variance = moment(2);
    (variance != 0.0).then(|| moment(order) / variance.sqrt().powi(order))
}
