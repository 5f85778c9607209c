//! What is read stays within the limits, and reads back the same once it is printed.
#![no_main]

use std::collections::HashSet;

use freshet_manifest::{Limits, Object, parse, read, to_yaml};
use serde_json::Value;

/// Low enough for a short input to reach.
const LIMITS: Limits = Limits {
    objects: 4,
    depth: 8,
    alias_bytes: 4096,
    parsed_bytes: 1 << 20,
    unpacked_bytes: 4096,
    files: 1,
};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(value) = parse(data, &LIMITS) {
        assert!(depth(&value) <= LIMITS.depth);
        // One `:` makes a mapping and its null.
        assert!(nodes(&value) <= 1 + 2 * data.len() + LIMITS.alias_bytes / 64);
        let printed = to_yaml(&value);
        assert_eq!(parse(printed.as_bytes(), &LIMITS), Ok(value), "{printed}");
    }
    if let Ok(objects) = read(data, &LIMITS) {
        check(&objects);
    }
});

fn check(objects: &[Object]) {
    assert!((1..=LIMITS.objects).contains(&objects.len()));
    assert_eq!(objects.iter().map(Object::id).collect::<HashSet<_>>().len(), objects.len());
    for object in objects {
        assert!(depth(object.body()) <= LIMITS.depth);
        // Each becomes one segment of a request's path.
        for name in object.id().namespace.iter().chain([&object.id().name]) {
            assert!(!name.contains(['/', '%']) && !["", ".", ".."].contains(&name.as_str()));
        }
        for printed in [to_yaml(object.body()), object.body().to_string()] {
            let again = read(printed.as_bytes(), &LIMITS).expect(&printed);
            assert_eq!(again.iter().map(Object::body).collect::<Vec<_>>(), [object.body()]);
        }
    }
}

fn children(value: &Value) -> Option<Vec<&Value>> {
    match value {
        Value::Array(items) => Some(items.iter().collect()),
        Value::Object(fields) => Some(fields.values().collect()),
        _ => None,
    }
}

fn depth(value: &Value) -> usize {
    children(value).map_or(0, |all| 1 + all.into_iter().map(depth).max().unwrap_or(0))
}

fn nodes(value: &Value) -> usize {
    1 + children(value).into_iter().flatten().map(nodes).sum::<usize>()
}
