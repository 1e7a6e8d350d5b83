//! The writer of a node in a cluster. Every node takes the stream's submissions in one order and by one rule, so all
//! drop the same duplicates and their journals say the same.

use masthead_engine::record::Control;
use masthead_engine::{Journaled, Record, Time};

use super::{Batch, Draft, Writer};
use crate::Error;
use crate::cluster::Submission;
use crate::intake::{Answer, Demand};

/// With nothing else to write, the place in the stream is written after this many messages, as the stream forgets.
const IDLE_MESSAGES: u64 = 256;

impl Writer {
    pub(crate) fn journaled(&self) -> &Journaled {
        &self.journaled
    }

    /// Writes its place in the stream, which it does not do for each empty message.
    pub(crate) fn mark_place(&mut self, follow: &mut impl FnMut(Batch)) -> Result<(), Error> {
        let records = vec![Record::Followed(self.journaled.followed)];
        self.commit(Draft { records, ..Draft::default() }).map(follow)
    }

    /// Journals the submissions, each with its number in the stream, as one frame. Gives the answers to each one's
    /// demands. After an error, nothing of them has been taken.
    pub(crate) fn follow(
        &mut self,
        submissions: Vec<(u64, Submission)>,
        follow: &mut impl FnMut(Batch),
    ) -> Result<Vec<Vec<Answer>>, Error> {
        // The stream's time, so that a node which catches up judges events as the others did.
        self.roll_if_full(submissions.first().map_or(Time(0), |(_, first)| first.time), follow)?;
        let (before, mut draft) = (self.journaled.clone(), Draft::default());
        let take = |(sequence, submission)| self.take(sequence, submission, &mut draft);
        let answers = submissions.into_iter().map(take).collect::<Result<Vec<_>, _>>().and_then(|answers| {
            let followed = self.journaled.followed;
            if !draft.records.is_empty() || followed.sequence / IDLE_MESSAGES > before.followed.sequence / IDLE_MESSAGES
            {
                draft.records.push(Record::Followed(followed));
                follow(self.commit(draft)?);
            }
            Ok(answers)
        });
        let mut answers = answers.inspect_err(|_| (self.journaled, self.announced) = (before, Default::default()))?;
        answers.iter_mut().flatten().for_each(|answer| answer.position = self.appender.position());
        Ok(answers)
    }

    fn take(&mut self, sequence: u64, submission: Submission, draft: &mut Draft) -> Result<Vec<Answer>, Error> {
        let (Submission { cluster, run, time, pools, visits, outage, demands, .. }, followed) =
            (submission, &mut self.journaled.followed);
        followed.sequence = sequence;
        // From a node of a cluster that this NATS had before.
        if cluster != followed.cluster {
            return Ok(Vec::new());
        }
        followed.time = followed.time.max(time);
        self.journaled.close_before(time - self.config.event_window);
        self.ledger.close_before(self.journaled.closed_before);
        draft.records.extend(pools.into_iter().filter(|pool| self.announced.insert(pool.key)).map(Record::Pool));
        for visit in visits {
            // A visit may be sent twice, or come after an event that has restored it from its token.
            if !self.journaled.holds(visit.id) {
                self.journaled.add(visit.id, time);
                if !draft.marks.contains_key(&visit.id) && self.ledger.marks(visit.id)?.is_empty() {
                    draft.records.push(Record::Visit(visit));
                }
            }
        }
        draft.records.extend(outage.map(|times| Record::Control(time, Control::Outage(times))));
        demands.iter().map(|demand| self.take_demand(demand, run == self.intake.run, draft)).collect()
    }

    fn take_demand(&mut self, demand: &Demand, is_own: bool, draft: &mut Draft) -> Result<Answer, Error> {
        let followed = &mut self.journaled.followed;
        match demand {
            // Each node erases its own folder.
            Demand::Records(records) if matches!(records[..], [Record::Control(_, Control::Erased(_))]) && !is_own => {
                return Ok(Answer::default());
            }
            Demand::Change { record, seen } => match &**record {
                Record::Control(_, Control::Clock) => {}
                _ if *seen != followed.last_change => return Ok(Answer { is_overtaken: true, ..Answer::default() }),
                record => {
                    followed.last_change = followed.sequence;
                    if let Record::Control(_, Control::Configured(config)) = record {
                        self.config = config.clone();
                    }
                }
            },
            _ => {}
        }
        self.draft(demand, draft)
    }
}
