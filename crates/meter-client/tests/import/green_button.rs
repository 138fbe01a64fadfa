//! Green Button XML.

use standby_meter_client::import::Options;

use crate::{T0, check, read, readings, refused};

pub(crate) fn feed(series: &[String]) -> String {
    format!(
        "<?xml version=\"1.0\"?>\n<feed xmlns:e=\"http://naesb.org/espi\">\n{}</feed>\n",
        series.concat()
    )
}

/// One reading, and after it the entries that describe it.
pub(crate) fn series(address: &str, reading_type: &str, duration: u32, value: i32) -> String {
    format!(
        r#"<entry><content><e:IntervalBlock><e:IntervalReading><e:cost>9</e:cost><e:timePeriod>
<e:duration>{duration}</e:duration><e:start>{T0}</e:start></e:timePeriod><e:value>{value}</e:value>
</e:IntervalReading></e:IntervalBlock></content><link rel="self" href="Point/{address}/IntervalBlock/1"/></entry>
<entry><link rel="self" href="Point/{address}"/><link rel="related" href="Type/{address}"/><content><MeterReading/></content></entry>
<entry><link rel="self" href="Type/{address}"/><content><ReadingType>{reading_type}
<intervalLength>{duration}</intervalLength></ReadingType></content></entry>
"#
    )
}

fn point(name: &str, service: u8) -> String {
    format!(
        r#"<entry><link rel="self" href="Point/{name}"/><UsagePoint><ServiceCategory><kind>{service}</kind></ServiceCategory></UsagePoint></entry>"#
    )
}

const WH: &str = "<uom>72</uom>";

#[test]
fn a_value_is_scaled_by_its_reading_type() {
    let one = |reading_type: &str| read(feed(&[series("1/M/1", reading_type, 900, 250)]));
    assert_eq!(one(WH), [(0, Some(900), 1.0)]);
    assert_eq!(one("<uom>72</uom><powerOfTenMultiplier>-3</powerOfTenMultiplier>")[0].2, 0.001);
    assert_eq!(one("<uom>38</uom><powerOfTenMultiplier>1</powerOfTenMultiplier>")[0].2, 2.5);
}

#[test]
fn export_is_netted_and_gas_and_daily_sums_are_left_out() {
    let file = feed(&[
        point("1", 0),
        point("2", 1),
        series("1/M/day", WH, 86_400, 9000),
        series("1/M/in", WH, 3600, 1000),
        series("1/M/out", "<uom>72</uom><flowDirection>19</flowDirection>", 3600, 1500),
        series("2/M/gas", WH, 3600, 7000),
    ]);
    assert_eq!(read(&file), [(0, Some(3600), -0.5)]);
    assert!(
        check(file, &Options::default()).unwrap().summary().to_string().contains("left out: 2")
    );
}

#[test]
fn two_usage_points_are_two_devices() {
    let file = feed(&[
        point("a", 0),
        point("b", 0),
        series("a/M/1", WH, 3600, 1000),
        series("b/M/1", WH, 900, 1000),
    ]);
    let read: Vec<_> = readings(check(file, &Options::default()).unwrap())
        .into_iter()
        .map(|r| (r.device, r.power))
        .collect();
    assert_eq!(read, [("a".into(), Some(1.0)), ("b".into(), Some(4.0))]);
}

#[test]
fn a_feed_that_is_cut_wrong_or_not_of_electricity_is_refused() {
    let file = feed(&[series("1/M/1", WH, 900, 250)]);
    refused(file.replace("</feed>", ""), &["breaks off"]);
    refused(file.replace(">250<", ">2&x;0<"), &["line 4", "<value>"]);
    refused(file.replace(WH, "<uom>169</uom>"), &["no readings of electricity"]);
    refused(file.replace(WH, ""), &["--unit"]);
}
