//! A map, a vector and a list behind the usual wrappers.
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

struct Session {
    payload: Vec<u8>,
}

#[derive(Default)]
struct State {
    sessions: HashMap<u64, Session>,
    history: Vec<Box<Session>>,
    index: BTreeMap<u64, String>,
}

static NAMES: Mutex<Vec<String>> = Mutex::new(Vec::new());

#[inline(never)]
fn new_session() -> Session {
    Session {
        payload: vec![1; 1000],
    }
}

#[inline(never)]
fn fill(state: &mut State) {
    for id in 0..4000 {
        state.sessions.insert(id, new_session());
    }
    for id in 0..1000 {
        state.history.push(Box::new(new_session()));
        state.index.insert(id, "x".repeat(500));
        NAMES.lock().unwrap().push("y".repeat(100));
    }
}

fn main() {
    let state = Arc::new(Mutex::new(State::default()));
    fill(&mut state.lock().unwrap());
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    let state = state.lock().unwrap();
    assert_eq!(state.sessions[&0].payload.len(), 1000);
}
