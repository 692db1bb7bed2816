//! The cause of a failure, among whatever else a driver prints.

use dataproc_emulator::sim::dataproc::spark::CauseFinder;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

const TRACEBACK: &str =
    "Traceback (most recent call last):\n  File \"job.py\", line 1\n    run()\n";

/// What a driver prints, and the cause in it.
fn failures() -> Vec<(String, &'static str)> {
    let grpc = "grpc._channel._InactiveRpcError: <_InactiveRpcError of RPC that terminated with:\n\
                \tstatus = StatusCode.NOT_FOUND\n\tdetails = \"Not found: Cluster c\"\n>";
    let py4j = "py4j.protocol.Py4JJavaError: An error occurred while calling o1.save.\n";
    vec![
        (format!("{TRACEBACK}etl.BadDay: 2020-02-30\n"), "etl.BadDay: 2020-02-30"),
        (format!("{TRACEBACK}{grpc}\n"), grpc),
        (
            format!("{TRACEBACK}{py4j}: java.io.IOException: disk\n\tat a.B.c(B.java:1)\n"),
            "java.io.IOException: disk",
        ),
        (
            format!(
                "{TRACEBACK}PythonException: \n  From the worker.\n{TRACEBACK}KeyError: 'id'\n"
            ),
            "KeyError: 'id'",
        ),
        (
            "Exception in thread \"main\" a.Aborted: stage 1\n\tat a.B.c(B.java:1)\n\
             Caused by: a.Middle: m\n\t... 3 more\nCaused by: a.Root: r\n\t... 5 more\n"
                .into(),
            "a.Aborted: stage 1\nCaused by: a.Root: r",
        ),
        (
            "\n[PARSE_SYNTAX_ERROR] Syntax error at or near 'SELEKT'.\n\n== SQL ==\nSELEKT\n"
                .into(),
            "[PARSE_SYNTAX_ERROR] Syntax error at or near 'SELEKT'.",
        ),
    ]
}

/// Log entries, some of which report an exception that the driver survived.
fn noise() -> impl Strategy<Value = String> {
    let entry =
        "27/01/04 10:00:00 WARN [A-Za-z]{3}: [a-z ]{0,9}\n(java.io.EOFException: x\n\tat a\n)?";
    vec(entry, 0..4).prop_map(|entries| entries.concat())
}

proptest! {
    #![proptest_config(super::config(300))]

    #[test]
    fn the_cause_is_found_among_log_entries_however_the_output_is_cut(
        (failure, cause) in select(failures()),
        (before, after) in (noise(), noise()),
        lines_at_a_time in 1..9usize,
    ) {
        let output = format!("rows: 3\n{before}{failure}{after}");
        let lines: Vec<_> = output.split_inclusive('\n').collect();
        let mut finder = CauseFinder::default();
        lines.chunks(lines_at_a_time).for_each(|piece| finder.feed(&piece.concat()));
        prop_assert_eq!(finder.cause(), Some(cause.to_owned()));
    }

    #[test]
    fn a_cause_is_short_whatever_follows_it(lines in vec("\t?(Caused by: )?é{0,700}", 0..9)) {
        let mut finder = CauseFinder::default();
        finder.feed(&format!("ValueError: x\n{}", lines.join("\n")));
        prop_assert!(finder.cause().unwrap().len() < 2100);
    }
}

#[test]
fn running_out_of_memory_outranks_what_it_causes() {
    let mut finder = CauseFinder::default();
    finder.feed(&format!("java.lang.OutOfMemoryError: heap\n\tat a\n{TRACEBACK}Py4JError: gone\n"));
    assert_eq!(finder.cause().unwrap(), "java.lang.OutOfMemoryError: heap");
}
