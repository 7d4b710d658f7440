package dev.firn.engine.service;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.engine.config.PipelineSettings;
import java.util.concurrent.CompletableFuture;

/**
 * A writing command that the service can carry out for another process. Its request and its result
 * are stored in the lake, so they must hold no value of a row. It must be safe to do twice, as the
 * successor of a service that dies starts it again.
 *
 * @param <T> its result
 */
public interface Operation<T> {
  Request toRequest(PipelineSettings settings);

  /** Whether it reads the log. If not, it can be done while the service's sessions fail. */
  boolean needsSession();

  /** Takes the pipeline's lock and does the work. Ends early if the session has to end. */
  T runAlone(PipelineSettings settings);

  /**
   * Hands the work to a continuous session that is running or about to, and does not block.
   * Cancelling the result gives the work up.
   */
  CompletableFuture<T> runBeside(PipelineSettings settings);

  /** How far it has come. Called on another thread. */
  Reply.Running progress();

  JsonNode toJson(T result);

  T fromJson(JsonNode result);
}
