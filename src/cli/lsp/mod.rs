//! `eqmir rules lsp`: the protocol. [`document`] has the answers.

mod document;
mod places;

use std::collections::BTreeMap;
use std::path::PathBuf;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{
    DidChangeTextDocument, DidCloseTextDocument, DidOpenTextDocument, Notification as _,
    PublishDiagnostics,
};
use lsp_types::request::{Completion, Formatting, GotoDefinition, HoverRequest, Request as _};
use lsp_types::{
    CompletionOptions, DidChangeTextDocumentParams, DidCloseTextDocumentParams,
    DidOpenTextDocumentParams, DocumentFormattingParams, OneOf, PublishDiagnosticsParams,
    ServerCapabilities, TextDocumentPositionParams, TextDocumentSyncKind, Uri,
};
use serde_json::{Value, from_value, json};

use self::document::Document;
use super::scratch;
use crate::{Error, ErrorKind};

struct Server {
    /// The rule files that every document builds on.
    context: Vec<PathBuf>,
    /// Where a shipped file is written, so that the editor can show it.
    shipped: PathBuf,
    documents: BTreeMap<String, Document>,
}

fn broken(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot talk to the editor: {error}"))
}

/// Serves until the editor says to stop, or goes away.
pub(super) fn serve(context: Vec<PathBuf>) -> Result<(), Error> {
    let (connection, threads) = Connection::stdio();
    let capabilities = ServerCapabilities {
        text_document_sync: Some(TextDocumentSyncKind::FULL.into()),
        completion_provider: Some(CompletionOptions {
            trigger_characters: Some(vec!["(".into(), ":".into()]),
            ..CompletionOptions::default()
        }),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        document_formatting_provider: Some(OneOf::Left(true)),
        ..ServerCapabilities::default()
    };
    match connection.initialize(json!(capabilities)) {
        Err(error) if error.channel_is_disconnected() => {
            drop(connection);
            return threads.join().map_err(broken);
        }
        started => started.map_err(broken)?,
    };
    let mut server = Server { context, shipped: scratch::folder()?, documents: BTreeMap::new() };
    for message in &connection.receiver {
        let reply: Option<Message> = match message {
            Message::Request(request)
                if connection.handle_shutdown(&request).map_err(broken)? =>
            {
                break;
            }
            Message::Request(request) => Some(server.respond(request).into()),
            Message::Notification(notification) => server.follow(notification).map(Into::into),
            Message::Response(_) => None,
        };
        reply.into_iter().try_for_each(|reply| connection.sender.send(reply)).map_err(broken)?;
    }
    drop(connection);
    threads.join().map_err(broken)
}

impl Server {
    /// Takes in a change, and gives the document's faults.
    fn follow(&mut self, Notification { method, params }: Notification) -> Option<Notification> {
        let (uri, text): (Uri, _) = match &*method {
            DidOpenTextDocument::METHOD => {
                let opened = from_value::<DidOpenTextDocumentParams>(params).ok()?.text_document;
                (opened.uri, Some(opened.text))
            }
            DidChangeTextDocument::METHOD => {
                let mut changed: DidChangeTextDocumentParams = from_value(params).ok()?;
                (changed.text_document.uri, Some(changed.content_changes.pop()?.text))
            }
            DidCloseTextDocument::METHOD => {
                (from_value::<DidCloseTextDocumentParams>(params).ok()?.text_document.uri, None)
            }
            _ => return None,
        };
        let earlier = self.documents.remove(uri.as_str());
        let mut diagnostics = Vec::new();
        if let Some(text) = text {
            let document = Document::new(uri.clone(), &text, &self.context, earlier);
            diagnostics.clone_from(&document.diagnostics);
            self.documents.insert(uri.as_str().into(), document);
        }
        let published = PublishDiagnosticsParams { uri, diagnostics, version: None };
        Some(Notification::new(PublishDiagnostics::METHOD.into(), published))
    }

    fn respond(&self, Request { id, method, params }: Request) -> Response {
        let answer = match &*method {
            Completion::METHOD => self.at_cursor(params, |it, at| json!(it.completions(at))),
            HoverRequest::METHOD => self.at_cursor(params, |it, at| json!(it.hover(at))),
            GotoDefinition::METHOD => {
                self.at_cursor(params, |it, at| json!(it.definition(at, &self.shipped)))
            }
            Formatting::METHOD => from_value(params).map(|asked: DocumentFormattingParams| {
                let document = self.documents.get(asked.text_document.uri.as_str());
                json!(document.and_then(Document::laid_out))
            }),
            _ => return Response::new_err(id, ErrorCode::MethodNotFound as i32, method),
        };
        match answer {
            Ok(answer) => Response::new_ok(id, answer),
            Err(error) => Response::new_err(id, ErrorCode::InvalidParams as i32, error.to_string()),
        }
    }

    fn at_cursor(
        &self,
        params: Value,
        answer: impl FnOnce(&Document, usize) -> Value,
    ) -> serde_json::Result<Value> {
        let asked: TextDocumentPositionParams = from_value(params)?;
        let document = self.documents.get(asked.text_document.uri.as_str());
        Ok(document.map_or(Value::Null, |it| answer(it, places::offset(&it.text, asked.position))))
    }
}
