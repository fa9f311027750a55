//! Processors, versions and needs.

use warpsmith_nvptx_isa::{Needs, Processor, PtxVersion};

fn processor(name: &str) -> Processor {
    name.parse().unwrap()
}

#[test]
fn every_processor_reads_back_from_its_name() {
    for each in Processor::all() {
        assert_eq!(processor(&each.to_string()), each);
        assert!(each.least_ptx().known());
    }
    assert_eq!(processor("sm_90a").sm(), 90);
}

#[test]
fn an_unknown_processor_lists_the_known() {
    let error = "sm_80a".parse::<Processor>().unwrap_err();
    assert!(error.contains("`sm_80a`") && error.contains("sm_20, sm_21") && error.ends_with("sm_121f"), "{error}");
}

#[test]
fn versions_have_gaps() {
    assert_eq!(PtxVersion(87).to_string(), "8.7");
    assert!(PtxVersion(95).known() && !PtxVersion(79).known() && !PtxVersion(96).known());
}

#[test]
fn a_feature_is_never_older_than_its_processor() {
    let needs = Needs::new(80, 74);
    assert_eq!(needs.on(processor("sm_75")), None);
    assert_eq!(needs.on(processor("sm_80")), Some(PtxVersion(74)));
    assert_eq!(needs.on(processor("sm_90a")), Some(PtxVersion(80)));
}

#[test]
fn needs_name_their_processors() {
    assert_eq!(Needs::new(80, 70).to_string(), "sm_80 or later");
    assert_eq!(Needs::architectures(&[90], 80).to_string(), "sm_90a");
    assert_eq!(Needs::architectures(&[100, 101, 103], 86).to_string(), "sm_100a, sm_101a or sm_103a");
    assert_eq!(Needs::families(&[120], 87).to_string(), "sm_120a, sm_120f, sm_121a or sm_121f");
    assert_eq!(Needs::families(&[120], 87).and(Needs::architectures(&[90], 80)).to_string(), "no known processor");
}
