//! Length-prefixed protobuf on a QUIC stream.

use anyhow::Result;
use iroh::endpoint::{RecvStream, SendStream};

use crate::sync::wire;

pub async fn send(stream: &mut SendStream, message: &impl prost::Message) -> Result<()> {
    Ok(stream.write_all(&wire::framed(message)).await?)
}

/// `None` when the stream or its connection has ended. `on_bytes` is told of progress within a long frame.
pub async fn receive<M: prost::Message + Default>(
    stream: &mut RecvStream,
    limit: usize,
    on_bytes: impl Fn(),
) -> Result<Option<M>> {
    let mut header = [0; 4];
    if stream.read_exact(&mut header).await.is_err() {
        return Ok(None);
    }
    let mut bytes = vec![0; wire::frame_length(header, limit)?];
    for part in bytes.chunks_mut(32 << 10) {
        if stream.read_exact(part).await.is_err() {
            return Ok(None);
        }
        on_bytes();
    }
    wire::decode(&bytes).map(Some)
}
