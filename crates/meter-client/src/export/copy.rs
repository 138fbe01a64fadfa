//! A whole export, in which the instance makes each page while the last is parsed and written.

use std::{fmt, io::Write, panic};

use serde::de::{self, Deserializer, IgnoredAny, MapAccess, Visitor};
use standby_client::{Error, Method, Session};
use tokio::{sync::oneshot, task::spawn_blocking};

use super::{Format, Writer};
use crate::{Reading, Selection};

/// Writes the selected readings to `output`, and returns how many there were.
pub async fn copy(
    session: &mut Session,
    of: &Selection,
    format: Format,
    output: impl Write + Send + 'static,
) -> Result<usize, Error> {
    let mut fetch = async |at| session.call(Method::GET, &of.page_path(at), Vec::new()).await;
    // Before the header, so that a refusal prints nothing.
    let mut page = fetch(0).await?;
    let (mut writer, mut count) = (Writer::new(output, format).map_err(Error::Output)?, 0);
    loop {
        let (tell, next) = oneshot::channel();
        let writing = spawn_blocking(move || {
            let readings = serde_json::Deserializer::from_slice(&page)
                .deserialize_map(Page(tell))
                .map_err(|error| Error::Invalid(format!("an unexpected reply: {error}")))?;
            readings.iter().try_for_each(|it| writer.write(it)).map_err(Error::Output)?;
            Ok::<_, Error>((writer, count + readings.len()))
        });
        let fetched = match next.await {
            Ok(Some(cursor)) => Some(fetch(cursor).await),
            _ => None,
        };
        (writer, count) =
            writing.await.unwrap_or_else(|it| panic::resume_unwind(it.into_panic()))?;
        match fetched {
            Some(fetched) => page = fetched?,
            None => return writer.finish().map(|_| count).map_err(Error::Output),
        }
    }
}

/// Parses a page's readings, and tells the next page's cursor as soon as it meets it.
struct Page(oneshot::Sender<Option<u64>>);

impl<'de> Visitor<'de> for Page {
    type Value = Vec<Reading>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a page of readings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let (mut tell, mut readings) = (Some(self.0), None);
        while let Some(name) = fields.next_key::<&str>()? {
            match (name, tell.take_if(|_| name == "next")) {
                (_, Some(tell)) => _ = tell.send(fields.next_value()?),
                ("readings", _) => readings = Some(fields.next_value()?),
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        readings.ok_or_else(|| de::Error::missing_field("readings"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(json: &str) -> (Option<Vec<Reading>>, Option<u64>) {
        let (tell, mut next) = oneshot::channel();
        let readings = serde_json::Deserializer::from_str(json).deserialize_map(Page(tell));
        (readings.ok(), next.try_recv().ok().flatten())
    }

    #[test]
    fn the_cursor_is_found_before_or_after_the_readings() {
        for json in [
            r#"{"next": 7, "readings": [{"timestamp": 5}]}"#,
            r#"{"readings": [{"timestamp": 5}], "more": {"next": 1}, "next": 7}"#,
        ] {
            assert_eq!(parse(json), (Some(vec![Reading::at(5)]), Some(7)));
        }
        assert_eq!(parse(r#"{"next": null}"#), (None, None));
    }
}
