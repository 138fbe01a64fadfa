//! Sending letters, for openraft and for the group.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use openraft::{
    RaftNetworkFactory, RaftNetworkV2,
    errors::{RPCError, ReplicationClosed, StreamingError, Unreachable},
    network::RPCOption,
    raft::{
        AppendEntriesRequest, AppendError, AppendResult, SnapshotResponse, TransferLeaderRequest,
        TransferLeaderResponse, VoteRequest, VoteResponse,
    },
};
use tokio::time::{Instant, timeout};

use crate::{
    Letter, MemberId, Node, Records, Wire,
    letter::{Message, Reply},
    transfer,
    types::{Snapshot, Types, Vote},
};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Network {
    group: MemberId,
    wire: Arc<dyn Wire>,
    /// When each member last answered.
    heard: Arc<Mutex<HashMap<MemberId, Instant>>>,
}

pub(crate) struct Peer {
    network: Network,
    id: MemberId,
    address: String,
}

impl Network {
    pub(crate) fn new(group: MemberId, wire: Arc<dyn Wire>) -> Self {
        Self { group, wire, heard: Arc::default() }
    }

    pub(crate) fn peer(&self, id: MemberId, node: &Node) -> Peer {
        Peer { network: self.clone(), id, address: node.address.clone() }
    }

    pub(crate) fn heard(&self) -> MutexGuard<'_, HashMap<MemberId, Instant>> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Peer {
    pub(crate) async fn ask(&self, message: Message) -> io::Result<Reply> {
        let letter = Letter { group: self.network.group, to: self.id, message };
        let answer =
            timeout(ANSWER_TIMEOUT, self.network.wire.send(&self.address, letter)).await??;
        if matches!(answer.0, Reply::Failed) {
            return Err(io::Error::other("the member could not do that"));
        }
        self.network.heard().insert(self.id, Instant::now());
        Ok(answer.0)
    }

    /// `pick` takes the replies that fit the message.
    async fn call<T>(
        &self,
        message: Message,
        pick: impl FnOnce(Reply) -> Option<T>,
    ) -> Result<T, Unreachable<Types>> {
        let unfit = || io::Error::other("the answer does not fit the question");
        let reply = self.ask(message).await.and_then(|reply| pick(reply).ok_or_else(unfit));
        reply.map_err(|error| Unreachable::new(&error))
    }

    async fn poll(&self, message: Message) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let pick = |reply| if let Reply::Ballot(ballot) = reply { Some(ballot) } else { None };
        Ok(self.call(message, pick).await?)
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Peer;

    async fn new_client(&mut self, target: MemberId, node: &Node) -> Peer {
        self.peer(target, node)
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Records;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        let pick = |reply| match reply {
            Reply::Matched(matched) => Some(Ok(matched)),
            Reply::Conflict(log_id) => Some(Err(AppendError::Conflict { log_id, hint: None })),
            Reply::Vote(vote) => Some(Err(AppendError::HigherVote(vote))),
            _ => None,
        };
        Ok(self.call(Message::Append(request), pick).await?)
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.poll(Message::Vote(request)).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.poll(Message::PreVote(request)).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let sending = async {
            let (parts, last) = transfer::parts(vote, &snapshot);
            for part in parts {
                let pick = |reply| matches!(reply, Reply::Done).then_some(());
                self.call(Message::Snapshot(part), pick).await?;
            }
            let pick = |reply| if let Reply::Vote(vote) = reply { Some(vote) } else { None };
            Ok(SnapshotResponse::new(self.call(Message::Snapshot(last), pick).await?))
        };
        tokio::select! {
            sent = sending => sent,
            closed = cancel => Err(closed.into()),
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let pick = |reply| if let Reply::Transferred(it) = reply { Some(it) } else { None };
        Ok(self.call(Message::Transfer(request), pick).await?)
    }
}
