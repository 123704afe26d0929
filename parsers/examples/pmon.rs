//! `nvidia-smi pmon -s um | cargo run -p gpulse-parsers --example pmon`
use gpulse_core::Metric;
use gpulse_parsers::rows::RowReader;

fn main() {
    let mut reader = RowReader::<256, 16>::new();
    for byte in std::io::Read::bytes(std::io::stdin().lock()).map_while(Result::ok) {
        reader.feed(&[byte], |row| {
            println!("{:?}", row.map(|row| (row.pid, row.command, row.get(Metric::PROCESS_SM_UTIL))))
        });
    }
}
