//! One router's connection.

use std::sync::Arc;

use standby_channel::{Error, Visitor};
use standby_proto::{
    Secret,
    pool::{PoolProtocol, SILENCE},
};
use tokio::{net::TcpStream, time::timeout};

use crate::keeper::Keeper;

const BATCH: usize = 256;

pub(crate) async fn serve(keeper: Arc<Keeper>, token: Option<Secret>, visitor: Visitor<TcpStream>) {
    if token.is_some() && visitor.token() != token.as_ref() {
        visitor.refuse("the router's token is not the wrapper's").await;
        return;
    }
    let Ok((mut sender, mut receiver)) = visitor.welcome::<PoolProtocol>().await else { return };
    let (router, mut events) = keeper.router_joined();
    let listen = async {
        loop {
            let request = receiver.recv().await?;
            keeper.change(|pool, now| pool.request(now, router, request));
        }
    };
    let tell = async {
        let mut batch = Vec::new();
        while events.recv_many(&mut batch, BATCH).await > 0 {
            timeout(SILENCE, sender.send_all(&batch)).await.map_err(|_| Error::TimedOut)??;
            batch.clear();
        }
        Err(Error::TimedOut)
    };
    let ended: Result<(), Error> =
        tokio::select! { ended = listen => ended, ended = tell => ended };
    tracing::debug!(?ended, "a router has gone");
    keeper.router_left(router);
}
