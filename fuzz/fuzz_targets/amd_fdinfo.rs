//! What is read from fdinfo depends on its whole lines alone, and survives being written out again.

#![no_main]

use gpulse_parsers::amd::DrmClient;

const IDENTITY: &[u8] = b"drm-driver:\tamdgpu\ndrm-pdev:\t0000:03:00.0\ndrm-client-id:\t1\n";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(bytes);
    // Without an identity there is no client, and its figures would go unchecked.
    check(&[IDENTITY, bytes].concat());
});

fn check(text: &[u8]) {
    let client = DrmClient::parse(text);
    let whole_lines = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
    assert_eq!(DrmClient::parse(&text[..whole_lines]), client, "a cut line was read");
    let with_others = [b"pos:\t0\n\xFF\n", &text[..whole_lines], b"drm-engine-capacity-gfx:\t2\n"].concat();
    assert_eq!(DrmClient::parse(&with_others), client, "an unrelated line was read");

    if let Some(client) = client {
        assert_eq!(DrmClient::parse(written(&client).as_bytes()), Some(client));
    }
}

fn written(client: &DrmClient<'_>) -> String {
    let figure = |value: Option<u64>| value.map_or("?".into(), |value| value.to_string());
    let [vram, gtt, busy] = [client.vram_bytes, client.gtt_bytes, client.busy_ns].map(figure);
    let DrmClient { bus_id, id, .. } = client;
    format!(
        "drm-engine-compute: {busy} ns\ndrm-memory-gtt: {gtt}\ndrm-memory-vram: {vram}\n\
         drm-client-id: {id}\ndrm-pdev: {bus_id}\ndrm-driver: amdgpu\n"
    )
}
