//! The Carbon ingester: each line `a.b.c VALUE SECONDS` is a point, tagged `__g0__=a` and so on.

use std::sync::Arc;

use anyhow::Result;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::{TcpListener, TcpStream},
};

use super::Coordinator;
use crate::model::series::{Series, parse_time};

pub async fn ingest_carbon(listener: TcpListener, coordinator: Arc<Coordinator>) -> Result<()> {
    loop {
        let (connection, _) = listener.accept().await?;
        tokio::spawn(ingest(connection, coordinator.clone()));
    }
}

async fn ingest(connection: TcpStream, coordinator: Arc<Coordinator>) {
    let mut lines = BufReader::new(connection).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        let Some(series) = parse_line(&line) else {
            eprintln!("carbon: malformed line {line:?}");
            continue;
        };
        if let Err(error) = coordinator.session.write(series).await {
            eprintln!("carbon: {}", error.text);
        }
    }
}

fn parse_line(line: &str) -> Option<Series> {
    let [path, value, time] = line.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
    let value = value.parse().ok().filter(|value: &f64| value.is_finite())?;
    let tags = path.split('.').enumerate().map(|(index, part)| (format!("__g{index}__"), part.to_owned()));
    Some(Series { id: path.to_owned(), tags: tags.collect(), points: [(parse_time(time)?, value)].into() })
}
