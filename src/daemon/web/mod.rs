//! The read-only web server: the live page, `/metrics` and `/healthz`.

mod metrics;
mod past;

use std::{convert::Infallible, io, net::IpAddr, path::PathBuf, rc::Rc, sync::Arc, time::Duration};

use bytes::Bytes;
use http_body_util::Full;
use hyper::{Method, StatusCode, header, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    sync::{Mutex, Semaphore, mpsc, oneshot},
    time::{Instant, sleep, sleep_until, timeout},
};

use super::messages::{self, Query, Request, Response};
use crate::{config::Http, engine::Snapshot, report::assets, time::Time};

/// More must wait, so that browsers cannot use up the descriptors that the broker link needs.
const CONNECTIONS: usize = 64;
const CONNECTION_LIFE: Duration = Duration::from_secs(20);
const HEADER_PATIENCE: Duration = Duration::from_secs(3);
const ENGINE_PATIENCE: Duration = Duration::from_secs(5);
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'";

const HTML: &str = "text/html; charset=utf-8";
const JSON: &str = "application/json";
const TEXT: &str = "text/plain; charset=utf-8";

#[derive(serde::Serialize)]
struct Status {
    now: Time,
    config: String,
    #[serde(flatten)]
    snapshot: Box<Snapshot>,
}

type Reply = (StatusCode, &'static str, Bytes);

/// Where the daemon's files are.
pub struct Paths {
    pub state_dir: PathBuf,
    pub config: PathBuf,
}

struct Site {
    http: Http,
    paths: Paths,
    /// The archive is read for one browser at a time.
    reading: Arc<Mutex<()>>,
    requests: mpsc::Sender<Request>,
    /// When the engine may next be asked.
    next_turn: Mutex<Instant>,
}

pub async fn serve(
    listener: std::net::TcpListener,
    (http, paths): (Http, Paths),
    requests: mpsc::Sender<Request>,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let site = Rc::new(Site {
        http,
        paths,
        reading: Arc::default(),
        requests,
        next_turn: Mutex::new(Instant::now()),
    });
    let places = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let site = site.clone();
        tokio::task::spawn_local(async move {
            let service = service_fn(|request| site.respond(request));
            let mut server = http1::Builder::new();
            server
                .keep_alive(false)
                .max_buf_size(16 << 10)
                .timer(TokioTimer::new())
                .header_read_timeout(HEADER_PATIENCE);
            let _ =
                timeout(CONNECTION_LIFE, server.serve_connection(TokioIo::new(stream), service))
                    .await;
            drop(place);
        });
    }
    Ok(())
}

impl Site {
    async fn respond<B>(
        &self,
        request: hyper::Request<B>,
    ) -> Result<hyper::Response<Full<Bytes>>, Infallible> {
        let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
        let (status, content_type, body) = if host.is_some_and(|host| !self.answers_to(host)) {
            (StatusCode::FORBIDDEN, TEXT, "This host name is not in `hosts` under [http].\n".into())
        } else if !matches!(*request.method(), Method::GET | Method::HEAD) {
            (StatusCode::METHOD_NOT_ALLOWED, TEXT, "This server is read-only.\n".into())
        } else {
            let busy =
                (StatusCode::SERVICE_UNAVAILABLE, TEXT, "The engine does not answer.\n".into());
            timeout(ENGINE_PATIENCE, self.route(request.uri())).await.ok().flatten().unwrap_or(busy)
        };
        let mut response = hyper::Response::new(Full::new(body));
        *response.status_mut() = status;
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        response
            .headers_mut()
            .extend(headers.map(|(name, value)| (name, header::HeaderValue::from_static(value))));
        Ok(response)
    }

    /// A web site can point its own name at this address, but it cannot make its name an address.
    fn answers_to(&self, host: &str) -> bool {
        let name =
            host.rsplit_once(':').filter(|_| !host.ends_with(']')).map_or(host, |(name, _)| name);
        let is_exposed = !self.http.listen.ip().is_loopback();
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        address.is_ok_and(|address| is_exposed || address.is_loopback())
            || name.eq_ignore_ascii_case("localhost")
            || (is_exposed && gethostname::gethostname().eq_ignore_ascii_case(name))
            || self.http.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    }

    /// However many browsers there are, the engine spends at most a twentieth of its time on them.
    async fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> Option<T> {
        let mut next_turn = self.next_turn.lock().await;
        sleep_until(*next_turn).await;
        let asked = Instant::now();
        let answer = messages::ask(&self.requests, request).await;
        *next_turn = Instant::now() + (asked.elapsed() * 20).min(Duration::from_millis(500));
        answer
    }

    async fn route(&self, uri: &hyper::Uri) -> Option<Reply> {
        let json =
            |body: serde_json::Result<Vec<u8>>| Some((StatusCode::OK, JSON, body.ok()?.into()));
        let not_found = Some((StatusCode::NOT_FOUND, TEXT, "Not found.\n".into()));
        let question = past::Question::of(uri.query().unwrap_or_default());
        match uri.path() {
            "/" => Some((StatusCode::OK, HTML, assets::LIVE_PAGE.into())),
            "/live.js" => {
                Some((StatusCode::OK, "text/javascript; charset=utf-8", assets::LIVE_SCRIPT.into()))
            }
            "/style.css" => Some((StatusCode::OK, "text/css; charset=utf-8", assets::STYLE.into())),
            "/api/status" => {
                match self.ask(|answer| Request::Query(Query::Status, answer)).await? {
                    Response::Status(snapshot) => json(serde_json::to_vec(&Status {
                        now: super::wall_time(),
                        config: self.paths.config.to_string_lossy().into(),
                        snapshot,
                    })),
                    _ => None,
                }
            }
            "/api/device" => {
                let detail = self.ask(|answer| Request::Detail(question.device, answer)).await?;
                detail.map_or(not_found, |detail| json(serde_json::to_vec(&detail)))
            }
            "/api/story" => self.recall(question, |_, past| past::json(past.story()?)).await,
            "/api/trend" => self.recall(question, past::Question::trend).await,
            "/api/shapes" => self.recall(question, past::Question::shapes).await,
            "/metrics" => {
                let text = metrics::encode(&self.ask(Request::Metrics).await?);
                Some((StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", text.into()))
            }
            "/healthz" => {
                let metrics = self.ask(Request::Metrics).await?;
                let troubles = [
                    (
                        !metrics.listening || !metrics.publisher.connected,
                        "not connected to the broker\n",
                    ),
                    (metrics.publisher.broker_trouble.is_some(), "alarms cannot be published\n"),
                    (metrics.publisher.store_trouble.is_some(), "the store cannot be written\n"),
                    (metrics.overloaded, "overloaded\n"),
                ];
                let trouble = troubles.into_iter().find(|(holds, _)| *holds);
                Some(trouble.map_or((StatusCode::OK, TEXT, "ok\n".into()), |(_, why)| {
                    (StatusCode::SERVICE_UNAVAILABLE, TEXT, why.into())
                }))
            }
            _ => not_found,
        }
    }
}
