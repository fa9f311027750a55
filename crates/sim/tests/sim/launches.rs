//! Launch files, their buffers, and comparisons.

use std::fs;

use tempfile::TempDir;
use warpsmith_sim::launch::{Arg, Buffer, Element, Launch, LaunchError, Outcome, Tolerance};

fn floats(values: &[f32]) -> Buffer {
    Buffer::from_bits(Element::F32, values.iter().map(|value| value.to_bits().into()))
}

fn outcome(buffer: Buffer) -> Outcome {
    Outcome { buffers: [(0, buffer)].into(), instructions: Some(12), ..Outcome::default() }
}

/// Reads a launch with these further lines, beside `two.npy` and `three.npy`.
fn read(lines: &str) -> Result<Launch, LaunchError> {
    let directory = TempDir::new().unwrap();
    let write = |name, contents: &[u8]| fs::write(directory.path().join(name), contents).unwrap();
    write("two.npy", &floats(&[1.0, 2.0]).to_npy());
    write("three.npy", &floats(&[0.0; 3]).to_npy());
    write("launch.toml", format!("kernel = 'k'\r\ngrid = [1, 2, 3]\r\nblock = [4, 1, 1]\r\n{lines}").as_bytes());
    Launch::read(&directory.path().join("launch.toml"))
}

#[test]
fn every_kind_of_argument_is_read() {
    let launch = read(
        "version = 1\narg = [{type = 'i16', value = -2}, {type = 'f32', value = 1}, {bytes = '0aFF'},
         {buffer = 'two.npy'}, {alias = 3, offset = 4}, {type = 'u64', value = 18446744073709551615}]",
    );
    let expected = [
        Arg::Value(vec![0xfe, 0xff]),
        Arg::Value(1f32.to_le_bytes().into()),
        Arg::Value(vec![10, 255]),
        floats(&[1.0, 2.0]).into(),
        Arg::Alias { of: 3, offset: 4 },
        Arg::Value(vec![255; 8]),
    ];
    assert_eq!(launch.unwrap().args, expected);
}

#[test]
fn mistakes_are_named() {
    let cases = [
        ("version = 2\nnovelty = 1", "version 2 is not supported"),
        ("sharde = 1", "unknown field `sharde`"),
        ("arg = [{type = 'u8', value = 256}]", "argument 0: 256 is out of range for u8"),
        ("arg = [{type = 'f16', value = 100000}]", "out of range for f16, and would be inf"),
        ("arg = [{type = 'f32', value = -1e39}]", "would be -inf"),
        ("arg = [{type = 'f16', value = 1e-9}]", "would be 0"),
        ("arg = [{type = 'i32', value = 1.5}]", "not an integer"),
        ("arg = [{bytes = 'abc'}]", "two hexadecimal digits"),
        ("arg = [{bytes = '00', alias = 0}]", "exactly one of"),
        ("arg = [{alias = 0}]", "not a buffer"),
        ("arg = [{buffer = 'two.npy'}, {alias = 0, offset = 9}]", "past the 8 bytes"),
        ("arg = [{buffer = 'two.npy', expect = 'three.npy'}]", "f32[2], but `expect` is f32[3]"),
        ("arg = [{buffer = 'absent.npy'}]", "absent.npy"),
        ("arg = [{buffer = 'launch.toml'}]", "not a .npy file"),
    ];
    for (lines, expected) in cases {
        let message = read(lines).unwrap_err().to_string();
        assert!(message.contains(expected), "{lines}\ngave {message}");
    }
    assert!(Launch::new("k", [1; 3], [u32::MAX; 3]).validate().is_err());
}

#[test]
fn npy_files_keep_type_and_shape() {
    for (element, shape) in Element::ALL.into_iter().zip([vec![], vec![0], vec![2, 3]].into_iter().cycle()) {
        let bytes = vec![1; element.size() * shape.iter().product::<u64>() as usize];
        let buffer = Buffer::new(element, shape, bytes).unwrap();
        let file = buffer.to_npy();
        assert_eq!(Buffer::from_npy(&file).unwrap(), buffer);
        assert!((0..file.len()).all(|end| Buffer::from_npy(&file[..end]).is_err()));
    }
}

#[test]
fn comparison_names_the_first_difference() {
    let expected = floats(&[f32::NAN, 1.0, 0.0, f32::INFINITY]);
    let launch = |tolerance| {
        Launch::new("k", [1; 3], [1; 3]).arg(Arg::Buffer {
            initial: expected.clone(),
            expect: Some(expected.clone()),
            tolerance,
        })
    };
    let exact = launch(None);
    let loose = launch(Some(Tolerance { rtol: 0.5, atol: 0.0 }));
    let near = outcome(floats(&[-f32::NAN, 1.25, -0.0, f32::INFINITY]));
    assert_eq!(exact.check(&near).unwrap_err().to_string(), "argument 0: element 1 is 1.25, not 1.0 (2 of 4 differ)");
    assert_eq!(exact.compare(&near, &outcome(expected.clone())), exact.check(&near));
    assert_eq!(loose.check(&near), Ok(()));
    assert!(loose.check(&outcome(floats(&[f32::NAN, 1.0, 0.0, 1.0]))).is_err());
}

#[test]
fn an_outcome_has_its_files() {
    let [array, stats] = &Vec::from_iter(outcome(floats(&[3.0])).files())[..] else { panic!("there are two") };
    assert_eq!((array.0.as_str(), Buffer::from_npy(&array.1).unwrap()), ("arg0.npy", floats(&[3.0])));
    assert_eq!(*stats, ("stats.json".into(), b"{\n  \"instructions\": 12\n}\n".into()));
}

#[test]
fn large_integers_are_compared_exactly() {
    let number = |bits: u64| Buffer::from_bits(Element::I64, [bits]);
    let tolerance = Some(Tolerance { rtol: 0.0, atol: 1.0 });
    let arg = Arg::Buffer { initial: number(0), expect: Some(number(1 << 62)), tolerance };
    let launch = Launch::new("k", [1; 3], [1; 3]).arg(arg);
    assert!(launch.check(&outcome(number((1 << 62) + 1))).is_ok());
    assert!(launch.check(&outcome(number((1 << 62) + 2))).is_err());
}
