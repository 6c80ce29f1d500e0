//! How the vault stands: devices, copies, activity, and what needs the user.

use anyhow::Result;
use jiff::{ToSpan, ZonedDateTime};
use maud::{Markup, html};

use super::parts::{action, day, form, note_link, sentence, when, who};
use super::visit::{Fields, Outcome, PageVisit, link};
use crate::node::requests::Sight;
use crate::node::{Patience, requests};
use crate::platform::local_date;
use crate::replica::Resume;
use crate::report::{PeerStatus, Status, counted};
use crate::store::Catalog;
use crate::wording::{self, brake};
use crate::{backup, git, wip};

const DAYS: usize = 30;
const RECENT: usize = 8;
const MOST_SKIPPED: usize = 10;

pub fn show(visit: &PageVisit) -> Result<Markup> {
    let mut client = visit.client()?;
    let (status, recent) =
        (client.ask(requests::GetStatus)?, client.ask(requests::Log { within: None, limit: RECENT })?);
    drop(client);
    let work = wip::list(visit.home())?;
    let daemon = if status.daemon { "the daemon keeps it in sync" } else { "no daemon runs, so it syncs when asked" };
    Ok(html! {
        .heading {
            div {
                h1 { (status.vault.file_name().unwrap_or_default().display()) }
                p.muted { (counted(status.files, "file")) "; " (daemon) "." }
            }
            (form(visit, &[], html! { button.primary name="do" value="sync" { "Sync now" } }))
        }
        @if status.held.is_some() { (held(visit)?) }
        (attention(visit, &status))
        .columns {
            section.card {
                h2 { "Devices" }
                ul.rows {
                    li { span.dot.good[status.held.is_none()].waiting[status.held.is_some()] {} div { b { (status.device) } p.muted { "This device" } } }
                    @for peer in &status.peers { (device(peer)) }
                }
                @if status.peers.is_empty() { p.muted { (sentence("`brain pair` adds another computer")) } }
            }
            section.card { h2 { "Copies" } (copies(visit, &status)) }
        }
        @if !work.is_empty() {
            section.card {
                h2 { "Unpushed work" }
                ul.rows { @for snapshot in &work { li { (sentence(&wording::unpushed_work(snapshot))) } } }
                p.muted { (sentence("`brain continue` in a clone brings it")) }
            }
        }
        section.card { h2 { "Activity" } (activity(visit)?) }
        section.card {
            h2 { "Latest changes" }
            @if recent.is_empty() { p.muted { "Nothing yet. Write a note in the vault, and it shows here." } }
            ul.rows {
                @for it in &recent {
                    li {
                        div { (note_link(&it.path)) p.muted { (action(it.action)) " · " (who(&it.device, it.by, it.agent.as_deref(), it.session.as_deref())) } }
                        span.muted { (when(it.time)) }
                    }
                }
            }
        }
    })
}

pub fn act(visit: &PageVisit, form: &Fields) -> Result<Outcome> {
    let answer = match form.need("do")? {
        "sync" => {
            let report = visit.client()?.ask(requests::Sync(Patience::default()))?;
            let line = wording::sync_line(&report);
            let text = line.split_once(": ").map_or(&*line, |(_, rest)| rest).to_owned();
            return Ok(Outcome { is_trouble: !report.is_clean(), ..text.into() });
        }
        "restore" => Resume::Restore,
        "delete" => Resume::Delete,
        _ => anyhow::bail!("there is no such action"),
    };
    Ok(brake::outcome(
        answer,
        &visit.client()?.ask_if_still(Sight::Brake, form.seen()?, requests::AnswerBrake(answer))?,
    )
    .into())
}

fn held(visit: &PageVisit) -> Result<Markup> {
    let mut client = visit.client()?;
    let (seen, held) = (client.ask(requests::Seal(Sight::Brake))?.to_string(), client.ask(requests::HeldLosses)?);
    let brake::Choices { harmed, restore, delete } = brake::choices(&held);
    let answers = [("restore", "It was an accident", restore), ("delete", "It was meant", delete)];
    Ok(html! {
        section.card.alarm {
            h2 { "The brake is on" }
            p { (sentence(&held.reason)) " Nothing is sent until you answer." }
            ul { @for line in &harmed { li { (line) } } }
            .columns {
                @for (answer, label, effects) in &answers {
                    .choice {
                        ul { @for effect in effects { li { (sentence(effect)) } } }
                        (form(visit, &[("seen", &seen)], html! { button.primary[*answer == "restore"] name="do" value=(answer) { (label) } }))
                    }
                }
            }
            p.muted { (sentence(brake::EITHER_WAY)) }
        }
    })
}

fn attention(visit: &PageVisit, status: &Status) -> Markup {
    let mut remarks = wording::remarks(&Status { held: None, conflicts: 0, ..status.clone() });
    remarks.extend(wording::waiting_for_absent(status).into_iter().chain(backup::export_problem(visit.home())));
    let skipped = status.skipped.iter().take(MOST_SKIPPED);
    let more = status.skipped.len().saturating_sub(MOST_SKIPPED);
    html! {
        @if status.conflicts + remarks.len() + status.skipped.len() > 0 {
            section.card.warning {
                h2 { "Needs you" }
                ul {
                    @if status.conflicts > 0 { li { a href=(link("conflicts", [])) { (counted(status.conflicts, "open conflict")) } } }
                    @for remark in &remarks { li { (sentence(remark)) } }
                    @for file in skipped { li { span.path { (file.path) } " does not sync. " (sentence(&file.reason)) } }
                    @if more > 0 { li { (sentence(&format!("{more} more do not sync; `brain status` lists them"))) } }
                }
            }
        }
    }
}

fn device(peer: &PeerStatus) -> Markup {
    html! {
        li {
            span.dot.good[peer.connected && !peer.waiting && !peer.held].waiting[peer.waiting || peer.held] {}
            div {
                b { (peer.name) }
                p.muted {
                    @if peer.held { "Its brake is on, so its edits do not come. " } @else if peer.connected { "Connected. " }
                    @match (peer.last_synced, peer.last_mail) {
                        (synced, Some(mail)) if Some(mail) > synced => { "Last mail: " (when(mail)) "." }
                        (Some(synced), _) => { "Last synced: " (when(synced)) "." }
                        _ => "Never synced.",
                    }
                    @if peer.waiting { " Has not confirmed the latest changes." }
                }
            }
        }
    }
}

fn copies(visit: &PageVisit, status: &Status) -> Markup {
    let row = |is_good: bool, title: &str, text: Markup| html! { li { span.dot.good[is_good] {} div { b { (title) } p.muted { (text) } } } };
    let schedule = backup::schedule(visit.home());
    html! {
        ul.rows {
            @for mailbox in &status.mailboxes {
                (row(mailbox.last_exchanged.is_some() && mailbox.error.is_none() && mailbox.incomplete.is_none(), "Mailbox", html! {
                    span.path { (mailbox.place) } br;
                    @if let Some(time) = mailbox.last_exchanged { "Last exchanged: " (when(time)) "." } @else { "Not exchanged yet." }
                }))
            }
            @if status.mailboxes.is_empty() {
                (row(false, "No mailbox", sentence("`brain mailbox add PLACE` carries changes while a computer is off")))
            }
            (row(status.recovery.as_ref().is_some_and(|it| it.current), "Recovery", sentence(&wording::recovery_state(status))))
            @if let Some((job, every, tried)) = schedule {
                (row(backup::export_problem(visit.home()).is_none(), "Git backup", html! {
                    span.path { (job.remote.map_or(job.dir.display().to_string(), |url| git::without_credentials(&url))) } br;
                    "Every " (every) "." @if let Some(time) = tried { " Last run: " (when(time)) "." }
                }))
            } @else { (row(false, "No git backup", sentence("`brain export DIR --every 1h` keeps one, in plain text"))) }
        }
    }
}

fn activity(visit: &PageVisit) -> Result<Markup> {
    let (today, mut counts) = (ZonedDateTime::now().date(), [0usize; DAYS]);
    let days = Vec::from_iter(today.series((-1).day()).take(DAYS));
    for file in Catalog::open(visit.home())?.changed_since(0)? {
        let changed = local_date(file.time);
        days.iter().position(|day| *day == changed).into_iter().for_each(|at| counts[at] += 1);
    }
    let most = counts.into_iter().max().unwrap_or(0).max(1);
    // By the root, so that the day on which a vault came in does not flatten the others.
    let height = |count: usize| 2.0 + 58.0 * (count as f32 / most as f32).sqrt();
    Ok(html! {
        svg.activity viewBox={ "0 0 " (DAYS * 20) " 60" } preserveAspectRatio="none" role="img"
            aria-label={ (counted(counts.iter().sum(), "file")) " changed in the last " (DAYS) " days" } {
            @for (at, (date, count)) in days.iter().zip(counts).rev().enumerate() {
                rect.idle[count == 0] x=(at * 20 + 2) y=(60.0 - height(count)) width="16" height=(height(count)) {
                    title { (day(*date)) ": " (counted(count, "file")) }
                }
            }
        }
        p.axis.muted { span { (day(days[DAYS - 1])) } span { "Files, by the day of their last change" } span { "Today" } }
    })
}
