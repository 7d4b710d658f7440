package dev.firn.engine.service;

import dev.firn.engine.config.PipelineSettings;
import java.util.Optional;

/**
 * What a {@link ServiceLoop} has the engine do. Whatever takes the source's lock must then do its
 * work in {@link ServiceLoop#whileWriting}.
 */
public interface ServiceEngine {
  /** Runs a session until it has to end. */
  void follow(PipelineSettings settings);

  /** Runs a session until it has caught up. Returns false if it had to end before. */
  boolean sync(PipelineSettings settings);

  /** The operation that a request asks for, if this release knows it. */
  Optional<Operation<?>> operationFor(Request request);
}
