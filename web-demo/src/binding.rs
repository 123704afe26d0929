//! What the worker calls. Structures cross as JSON, in the shapes of `page/model.ts`, and lines as typed arrays.

use std::io::{self, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::wasm_bindgen;

use crate::error::{Error, Question};
use crate::{loader, run};

/// Thrown as a string, which holds the JSON of a `Failure`.
type JsResult<T> = Result<T, String>;

#[derive(Serialize)]
struct Failure<'a> {
    message: String,
    file: Option<&'a str>,
    question: Option<Question<'a>>,
}

fn throw(error: impl Into<Error>) -> String {
    let error = error.into();
    serde_json::to_string(&Failure { message: error.to_string(), file: error.file(), question: error.question() })
        .unwrap_or_default()
}

fn from_json<T: DeserializeOwned>(json: &str) -> JsResult<T> {
    serde_json::from_str(json).map_err(throw)
}

fn to_json(value: &impl Serialize) -> JsResult<String> {
    serde_json::to_string(value).map_err(throw)
}

/// Reads the files of one run, in pieces.
#[wasm_bindgen]
#[derive(Debug)]
pub struct Loader(loader::Loader);

#[wasm_bindgen]
impl Loader {
    /// Takes the JSON of `Options`, and the size of all the files together.
    #[wasm_bindgen(constructor)]
    pub fn new(options: &str, total_bytes: f64) -> JsResult<Self> {
        loader::Loader::new(from_json(options)?, total_bytes as u64).map(Self).map_err(throw)
    }

    /// Applies a file of phases, before any other file is begun.
    pub fn phases(&mut self, name: &str, bytes: &[u8]) -> JsResult<()> {
        self.0.phases(name, bytes).map_err(throw)
    }

    /// Starts the next file.
    pub fn begin(&mut self, name: &str) {
        self.0.begin(name);
    }

    /// Takes the next piece of that file.
    pub fn feed(&mut self, bytes: &[u8]) -> JsResult<()> {
        self.0.feed(bytes).map_err(throw)
    }

    /// Ends the last file.
    pub fn finish(self) -> JsResult<Run> {
        self.0.finish().map(Run).map_err(throw)
    }
}

/// A run that has been read.
#[wasm_bindgen]
#[derive(Debug)]
pub struct Run(run::Run);

#[wasm_bindgen]
impl Run {
    /// The JSON of its `Overview`.
    pub fn overview(&self) -> JsResult<String> {
        to_json(self.0.overview())
    }

    /// The JSON of its `Report`, for the JSON of a `Span` or for `null`.
    pub fn report(&self, span: &str) -> JsResult<String> {
        let summary = self.0.summary(from_json(span)?);
        to_json(&run::Report::of(&summary))
    }

    /// The JSON of the `Frame` for a `FrameRequest`. Its lines go to `lines`, each as its times and then its values.
    pub fn frame(&self, request: &str, lines: &Lines) -> JsResult<String> {
        let frame = self.0.frame(&from_json(request)?);
        for line in &frame.lines {
            let (times, values): (Vec<f64>, Vec<f64>) = line.iter().map(|vertex| (vertex.at_s, vertex.value)).unzip();
            lines.push_line(times, values);
        }
        to_json(&frame)
    }

    /// Gives `parts` the CSV of one input or of all, for the JSON of a `Span` or for `null`.
    pub fn csv(&self, input: Option<usize>, span: &str, parts: Parts) -> JsResult<()> {
        self.0.csv(input, from_json(span)?, io::BufWriter::with_capacity(1 << 20, parts)).map_err(throw)
    }
}

#[wasm_bindgen]
extern "C" {
    /// Takes the lines of a frame.
    #[wasm_bindgen(typescript_type = "{ push(x: Float64Array, y: Float64Array): void }")]
    pub type Lines;

    #[wasm_bindgen(method, js_name = push)]
    fn push_line(this: &Lines, times: Vec<f64>, values: Vec<f64>);

    /// Takes a file piece by piece, so that it never lies in WASM memory as a whole.
    #[wasm_bindgen(typescript_type = "{ push(bytes: Uint8Array<ArrayBuffer>): void }")]
    pub type Parts;

    #[wasm_bindgen(method)]
    fn push(this: &Parts, bytes: &[u8]);
}

impl Write for Parts {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
