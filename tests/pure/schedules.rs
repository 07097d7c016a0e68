//! Schedules, and the nights on which the clocks change.

use m3db_operator::api::schedule::{Schedule, time_zone};
use m3db_operator::api::time;

fn next(text: &str, after: &str) -> [String; 2] {
    let schedule = Schedule::new(text, time_zone("Europe/Paris").unwrap()).unwrap();
    let first = schedule.after(time::seconds(after).unwrap()).unwrap();
    [first, schedule.after(first).unwrap()].map(time::text)
}

#[test]
fn a_time_that_the_clocks_skip_comes_later_and_one_that_they_repeat_comes_once() {
    assert_eq!(next("30 2 * * *", "2027-03-27T12:00:00Z"), ["2027-03-28T01:30:00Z", "2027-03-29T00:30:00Z"]);
    assert_eq!(next("30 2 * * *", "2027-10-30T12:00:00Z"), ["2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"]);
    assert_eq!(next("30 2 * * *", "2027-10-31T01:10:00Z")[0], "2027-11-01T01:30:00Z");
}

#[test]
fn the_fields_mean_what_they_do_in_a_cronjob() {
    assert_eq!(next("0 5 * * 0", "2027-01-02T00:00:00Z"), ["2027-01-03T04:00:00Z", "2027-01-10T04:00:00Z"]);
    assert_eq!(next("0 5 4 * SUN", "2027-01-02T00:00:00Z"), ["2027-01-03T04:00:00Z", "2027-01-04T04:00:00Z"]);
    assert_eq!(next("0/20 * * * *", "2027-01-02T00:00:00Z"), ["2027-01-02T00:20:00Z", "2027-01-02T00:40:00Z"]);
    assert_eq!(next("@daily", "2027-01-02T00:00:00Z")[0], "2027-01-02T23:00:00Z");
    assert_eq!(next("0 0 29 2 *", "2027-01-02T00:00:00Z")[0], "2028-02-28T23:00:00Z");
}
