//! What has been charged to each user, job or container.

use std::collections::{BTreeMap, HashMap};

use crate::numbers::sum_known;
use crate::summarize::task::PeakSum;
use crate::summary::ProcessOwner;
use crate::usage::{Grouping, NOBODY, UNKNOWN, UsageRow};

/// A position in [`Accounts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct AccountId(pub(super) usize);

impl AccountId {
    pub(super) const NOBODY: Self = Self(0);
    pub(super) const UNKNOWN: Self = Self(1);
}

#[derive(Debug, Default)]
pub(super) struct Account {
    key: String,
    held_us: i64,
    idle_us: Option<i64>,
    pub(super) energy_j: Option<f64>,
    pub(super) memory: PeakSum,
}

impl Account {
    pub(super) fn charge(&mut self, held_us: i64, idle_us: Option<i64>) {
        self.held_us = self.held_us.saturating_add(held_us);
        self.idle_us = [self.idle_us, idle_us].into_iter().flatten().reduce(i64::saturating_add);
    }
}

/// What tells one account from another.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Identity {
    /// A user on a host. The name may come later than the number.
    User(String, u32),
    Key(String),
}

#[derive(Debug)]
pub(super) struct Accounts {
    pub(super) by: Grouping,
    all: Vec<Account>,
    ids: HashMap<Identity, AccountId>,
}

impl Accounts {
    pub(super) fn new(by: Grouping) -> Self {
        let all = [NOBODY, UNKNOWN].map(|key| Account { key: key.to_owned(), ..Account::default() });
        Self { by, all: all.into(), ids: HashMap::from([(Identity::Key(UNKNOWN.to_owned()), AccountId::UNKNOWN)]) }
    }

    /// The account of an owner on `host`, which is opened if it is new.
    pub(super) fn of(&mut self, owner: &ProcessOwner, host: &str) -> AccountId {
        let key = key(owner, self.by);
        let uid = owner.uid.filter(|_| self.by == Grouping::User);
        let identity = uid.map_or_else(|| Identity::Key(key.to_owned()), |uid| Identity::User(host.to_owned(), uid));
        let id = *self.ids.entry(identity).or_insert(AccountId(self.all.len()));
        if id.0 == self.all.len() {
            self.all.push(Account { key: key.to_owned(), ..Account::default() });
        } else if uid.is_some_and(|uid| uid.to_string() != key) {
            key.clone_into(&mut self.all[id.0].key);
        }
        id
    }

    pub(super) fn get_mut(&mut self, id: AccountId) -> &mut Account {
        &mut self.all[id.0]
    }

    /// A row for each key that was charged: the most idle first, and nobody last.
    pub(super) fn into_rows(self) -> Vec<UsageRow> {
        let mut accounts = self.all.iter();
        let nobody = accounts.next().map(|nobody| row(&[nobody]));
        let mut by_key: BTreeMap<&str, Vec<&Account>> = BTreeMap::new();
        for account in accounts.filter(|account| account.held_us > 0 || account.energy_j > Some(0.0)) {
            by_key.entry(&account.key).or_default().push(account);
        }
        let mut rows: Vec<_> = by_key.values().map(|accounts| row(accounts)).collect();
        let idle = |row: &UsageRow| row.idle_gpu_hours.unwrap_or(0.0);
        rows.sort_by(|a, b| idle(b).total_cmp(&idle(a)).then(b.gpu_hours.total_cmp(&a.gpu_hours)));
        rows.extend(nobody);
        rows
    }
}

/// The key of the row that an owner's processes go in.
fn key(owner: &ProcessOwner, by: Grouping) -> &str {
    let (key, lacking) = match by {
        Grouping::User => (&owner.user, UNKNOWN),
        Grouping::Job => (&owner.job_id, "(no job)"),
        Grouping::Container => (&owner.container, "(no container)"),
    };
    key.as_deref().unwrap_or(if owner.uid.is_some() { lacking } else { UNKNOWN })
}

/// One user may have an account on each host.
fn row(accounts: &[&Account]) -> UsageRow {
    let sum_us = |of: fn(&Account) -> Option<i64>| accounts.iter().filter_map(|it| of(it)).reduce(i64::saturating_add);
    UsageRow {
        key: accounts[0].key.clone(),
        gpu_hours: sum_us(|account| Some(account.held_us)).map_or(0.0, hours),
        idle_gpu_hours: sum_us(|account| account.idle_us).map(hours),
        energy_j: sum_known(accounts.iter().map(|account| account.energy_j)),
        peak_mem_used: accounts.iter().filter_map(|account| account.memory.peak()).max(),
    }
}

/// To nine decimal places, which is finer than a millisecond.
pub(super) fn hours(us: i64) -> f64 {
    (us as f64 / 3.6).round() / 1e9
}
