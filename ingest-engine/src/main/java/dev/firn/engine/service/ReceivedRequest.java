package dev.firn.engine.service;

import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** A request in the hands of the service. Thread-safe. */
final class ReceivedRequest {
  private final Request request;
  private final Runnable onChange;
  private final CompletableFuture<Void> withdrawn = new CompletableFuture<>();
  private volatile Reply reply = new Reply.Waiting();
  private volatile Supplier<Reply.Running> progress = () -> new Reply.Running("", 0, 0);

  ReceivedRequest(Request request, Runnable onChange) {
    this.request = request;
    this.onChange = onChange;
  }

  Request request() {
    return request;
  }

  /** Runs an action once the command takes the request back, or this service loses its lease. */
  @SuppressWarnings("FutureReturnValueIgnored") // nothing follows the action
  void whenWithdrawn(Runnable action) {
    withdrawn.thenRun(action);
  }

  /** The supplier is asked on another thread, whenever the command wants to know. */
  void reportProgress(Supplier<Reply.Running> source) {
    progress = source;
  }

  /** Ends the work. With {@link Reply.Waiting}, the request can be taken again. */
  void reply(Reply next) {
    reply = next;
    onChange.run();
  }

  void markRunning() {
    reply = new Reply.Running("", 0, 0);
  }

  void withdraw() {
    withdrawn.complete(null);
  }

  boolean isWithdrawn() {
    return withdrawn.isDone();
  }

  Reply currentReply() {
    Reply now = reply;
    return now instanceof Reply.Running ? progress.get() : now;
  }
}
