//! Messages as lines, on standard input and output or on a process's pipes.

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::message::{Invalid, MESSAGE_BYTES_MAX, Parcel};

const QUEUE_MAX: usize = 64;

pub struct Reader<R> {
    source: BufReader<R>,
    gated: &'static str,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(source: R, gated: &'static str) -> Self {
        Reader { source: BufReader::with_capacity(64 << 10, source), gated }
    }

    /// `None` at the end. A line is lost if this is dropped half way.
    pub async fn next(&mut self) -> Option<Parcel> {
        let refused = |cause: String| Some(Parcel::One(Err(Invalid::new(None, cause))));
        loop {
            let mut line = self.piece().await?;
            if line.len() > MESSAGE_BYTES_MAX {
                while !line.ends_with(b"\n") {
                    line = self.piece().await?;
                }
                return refused(format!("past the limit of {MESSAGE_BYTES_MAX} bytes in a message"));
            }
            match str::from_utf8(&line) {
                Ok(text) if text.trim().is_empty() => {}
                Ok(text) => return Some(Parcel::parse(text, self.gated)),
                Err(error) => return refused(format!("not UTF-8: {error}")),
            }
        }
    }

    async fn piece(&mut self) -> Option<Vec<u8>> {
        let (mut line, mut source) = (Vec::new(), (&mut self.source).take(MESSAGE_BYTES_MAX as u64 + 1));
        (source.read_until(b'\n', &mut line).await.ok()? > 0).then_some(line)
    }
}

/// Writes whole lines, in the order in which they were sent.
#[derive(Clone)]
pub struct Writer(mpsc::Sender<Option<String>>);

impl Writer {
    /// The task ends once the writer is closed or broken.
    pub fn new(mut sink: impl AsyncWrite + Unpin + Send + 'static) -> (Writer, JoinHandle<()>) {
        let (lines, mut queue) = mpsc::channel::<Option<String>>(QUEUE_MAX);
        let writing = tokio::spawn(async move {
            while let Some(Some(line)) = queue.recv().await {
                if sink.write_all((line + "\n").as_bytes()).await.is_err() || sink.flush().await.is_err() {
                    break;
                }
            }
        });
        (Writer(lines), writing)
    }

    /// Whether the other end was still there.
    pub async fn send(&self, line: String) -> bool {
        self.0.send(Some(line)).await.is_ok()
    }

    /// After the lines that are queued.
    pub async fn close(&self) {
        _ = self.0.send(None).await;
    }
}
