//! The description, and a check that is stricter than JSON Schema: a field must be described.

use std::sync::LazyLock;

use serde_json::Value;

pub(super) static DOCUMENT: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../../docs/openapi.json")).unwrap());

pub(super) fn resolve(part: &Value) -> &Value {
    part["$ref"].as_str().map_or(part, |target| DOCUMENT.pointer(&target[1..]).expect(target))
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Panics unless `value` fits, or at a keyword that it does not know.
pub(super) fn check(value: &Value, schema: &Value, place: &str) {
    let size = value.as_array().map(Vec::len).or(value.as_str().map(str::len)).map(|n| n as f64);
    for (keyword, rule) in resolve(schema).as_object().expect(place) {
        let holds = match keyword.as_str() {
            "type" => list(rule).iter().any(|name| has_type(value, name.as_str().unwrap())),
            _ if value.is_null() => true,
            "enum" => list(rule).contains(value),
            "minimum" => value.as_f64() >= rule.as_f64(),
            "maximum" => value.as_f64() <= rule.as_f64(),
            "minLength" | "minItems" => size >= rule.as_f64(),
            "maxLength" | "maxItems" => size <= rule.as_f64(),
            "required" => list(rule).iter().all(|name| value.get(name.as_str().unwrap()).is_some()),
            "properties" => value.as_object().expect(place).iter().all(|(name, field)| {
                let place = format!("{place}.{name}");
                rule.get(name).inspect(|schema| check(field, schema, &place)).is_some()
            }),
            "items" => {
                list(value).iter().for_each(|item| check(item, rule, place));
                // An empty list would check nothing.
                !list(value).is_empty()
            }
            "additionalProperties" | "default" | "description" => true,
            unknown => panic!("{place}: this check does not know `{unknown}`"),
        };
        assert!(holds, "{place}: {value} fails `{keyword}`: {rule}");
    }
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || name == "integer" && !number.is_f64(),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}
