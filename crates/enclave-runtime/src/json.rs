//! Parsing a request as it arrives, with errors that name the field and the index.

use std::{
    fmt,
    io::{self, BufRead, BufReader, Read},
    marker::PhantomData,
};

use serde::{
    Deserialize, Deserializer,
    de::{
        self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor,
        value::MapAccessDeserializer,
    },
};
use serde_json::de::{IoRead, SliceRead};
use standby_proto::api::{ApiError, ErrorCode};

const MAX_MESSAGE_CHARS: usize = 300;
/// A list of less than this is parsed in memory, which takes a third of the time.
const SHORT_LIST_BYTES: u64 = 256 << 10;
/// Some editors save one, and curl sends a file as it is.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// One JSON object.
pub(crate) fn object<T: DeserializeOwned>(body: ShortValues<impl Read>) -> Result<T, ApiError> {
    parse(streamed(body)?, Object(PhantomData))
}

/// An array of up to `max` objects, which go to `each` one at a time. Returns how many.
pub(crate) fn list<T: DeserializeOwned>(
    mut body: ShortValues<impl Read>,
    max: usize,
    each: impl FnMut(T),
) -> Result<usize, ApiError> {
    let (mut count, mut start) = (0, Vec::new());
    let list = List { max, count: &mut count, each, item: PhantomData };
    let len = (&mut body).take(SHORT_LIST_BYTES).read_to_end(&mut start).map_err(from_io)?;
    let parsed = match (len as u64) < SHORT_LIST_BYTES {
        true => parse(SliceRead::new(start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&start)), list),
        false => parse(streamed(start.chain(body))?, list),
    };
    match parsed {
        Err(_) if count > max => {
            Err(ErrorCode::TooLarge.because(format!("a batch takes at most {max} items")))
        }
        other => other.map(|()| count),
    }
}

pub(crate) fn query<T: DeserializeOwned>(query: &str) -> Result<T, ApiError> {
    let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
    serde_path_to_error::deserialize(pairs).map_err(|error| bad(error.path(), error.inner()))
}

/// Refuses any parameter, since one that is ignored may have been meant to change the result.
pub(crate) fn no_query(parameters: Option<&str>) -> Result<(), ApiError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Nothing {}
    query(parameters.unwrap_or("")).map(|Nothing {}| ())
}

fn streamed<R: Read>(body: R) -> Result<IoRead<BufReader<R>>, ApiError> {
    let mut reader = BufReader::new(body);
    if reader.fill_buf().map_err(from_io)?.starts_with(BYTE_ORDER_MARK) {
        reader.consume(BYTE_ORDER_MARK.len());
    }
    Ok(IoRead::new(reader))
}

fn parse<'de, T>(
    text: impl serde_json::de::Read<'de>,
    seed: impl DeserializeSeed<'de, Value = T>,
) -> Result<T, ApiError> {
    let mut json = serde_json::Deserializer::new(text);
    let mut track = serde_path_to_error::Track::new();
    let value = seed.deserialize(serde_path_to_error::Deserializer::new(&mut json, &mut track));
    value.and_then(|value| json.end().map(|()| value)).map_err(|error| match error.is_io() {
        true => from_io(error.into()),
        false => bad(&track.path(), &error),
    })
}

fn bad(path: &serde_path_to_error::Path, cause: &dyn fmt::Display) -> ApiError {
    let (path, cause) = (clipped(path), clipped(cause));
    ErrorCode::BadRequest.because(if path == "." { cause } else { format!("{path}: {cause}") })
}

/// The start of a text, for a message. No more of it is ever in memory.
pub fn clipped(text: impl fmt::Display) -> String {
    struct Start(String, usize);
    impl fmt::Write for Start {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for letter in text.chars() {
                self.1 = self.1.checked_sub(1).ok_or(fmt::Error)?;
                self.0.push(letter);
            }
            Ok(())
        }
    }
    let mut start = Start(String::new(), MAX_MESSAGE_CHARS);
    _ = fmt::write(&mut start, format_args!("{text}"));
    start.0
}

fn from_io(error: io::Error) -> ApiError {
    error.downcast().unwrap_or_else(|error| ErrorCode::BadRequest.because(error))
}

/// Serde would also read a struct from an array, by position.
struct Object<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> DeserializeSeed<'de> for Object<T> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Object<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map))
    }
}

struct List<'a, T, F> {
    max: usize,
    count: &'a mut usize,
    each: F,
    item: PhantomData<T>,
}

impl<'de, T: Deserialize<'de>, F: FnMut(T)> DeserializeSeed<'de> for List<'_, T, F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de, T: Deserialize<'de>, F: FnMut(T)> Visitor<'de> for List<'_, T, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON array of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element_seed(Object(PhantomData))? {
            *self.count += 1;
            if *self.count > self.max {
                return Err(de::Error::custom("too many items"));
            }
            (self.each)(item);
        }
        Ok(())
    }
}

/// Fails on a string or a number that is over a limit. The parser holds a whole one in memory, and
/// an error quotes it.
pub(crate) struct ShortValues<R> {
    inner: R,
    limit: usize,
    len: usize,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Outside,
    InString,
    AfterBackslash,
}

impl<R> ShortValues<R> {
    pub(crate) fn new(inner: R, limit: usize) -> Self {
        Self { inner, limit, len: 0, place: Place::Outside }
    }
}

impl<R: Read> Read for ShortValues<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        for byte in &buffer[..read] {
            (self.place, self.len) = match (self.place, byte) {
                (Place::Outside, b'"') => (Place::InString, 0),
                (Place::Outside, b'0'..=b'9' | b'.') => (Place::Outside, self.len + 1),
                (Place::Outside, _) | (Place::InString, b'"') => (Place::Outside, 0),
                (Place::InString, b'\\') => (Place::AfterBackslash, self.len + 1),
                (Place::InString | Place::AfterBackslash, _) => (Place::InString, self.len + 1),
            };
            if self.len > self.limit {
                let cause = format!("a value is over the limit of {} bytes", self.limit);
                return Err(io::Error::other(ErrorCode::TooLarge.because(cause)));
            }
        }
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_VALUE_BYTES: usize = 10_000;

    #[derive(Debug, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Item {
        name: String,
    }

    fn names(body: &str) -> Result<Vec<String>, String> {
        let mut names = Vec::new();
        list(ShortValues::new(body.as_bytes(), MAX_VALUE_BYTES), 2, |item: Item| {
            names.push(item.name)
        })
        .map_err(|error| error.to_string())?;
        Ok(names)
    }

    #[test]
    fn a_byte_order_mark_escapes_and_any_amount_of_padding_are_read_through() {
        let start = concat!("\u{feff}", r#"[{"name": "\"\\"}"#);
        let short = SHORT_LIST_BYTES as usize - start.len();
        for padding in [0, short - 2, short - 1, short, 2 * short].map(|len| " ".repeat(len)) {
            assert_eq!(names(&format!("{start}{padding}]")).unwrap(), ["\"\\"]);
        }
    }

    #[test]
    fn each_fault_is_named_with_its_place() {
        let long = format!(r#"[{{"name": "{}"}}]"#, " ".repeat(MAX_VALUE_BYTES + 1));
        for (body, start) in [
            (r#"[{"name": "a"}, {"name": 1}]"#, "bad_request: [1].name: invalid type"),
            (r#"[{"name": "a"}, {}]"#, "bad_request: [1]: missing field `name`"),
            (r#"[{"nome": "a"}]"#, "bad_request: [0].nome: unknown field"),
            (r#"[["a"]]"#, "bad_request: [0]: invalid type: sequence, expected a JSON object"),
            (r#"{"name": "a"}"#, "bad_request: invalid type: map, expected a JSON array"),
            (r#"[] []"#, "bad_request: trailing characters"),
            ("", "bad_request: EOF"),
            (r#"[{"name": ""}, {"name": ""}, {"name": ""}]"#, "too_large: a batch takes at most 2"),
            (&long, "too_large: a value is over"),
        ] {
            let error = names(body).unwrap_err();
            assert!(error.starts_with(start), "{error}");
        }
    }
}
